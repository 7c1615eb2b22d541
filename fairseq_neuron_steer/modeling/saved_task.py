"""A checkpoint's task, set up on the files of the folder where the checkpoint now is."""

from __future__ import annotations

import argparse
from collections.abc import Collection
from pathlib import Path, PureWindowsPath
from typing import Any

from fairseq import tasks
from fairseq.data import data_utils
from omegaconf import open_dict

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.modeling.tagged_task import TASK_NAME
from fairseq_neuron_steer.text.language_codes import UnknownLanguageError, matching_languages

DICTIONARIES = ("dict*.txt", "model_dict*.txt")
LANGUAGE_LISTS = ("*langs*.txt", "lang_list*.txt", "lang_dict*.txt")
# Multilingual tasks store these paths as they were on the machine that trained them.
_STORED_PATHS = {
    "lang_dict": LANGUAGE_LISTS,
    "fixed_dictionary": ("model_dict*.txt", "dict.txt"),
    "source_dict": (),
    "target_dict": (),
}
_MULTILINGUAL = "translation_multi_simple_epoch"
# What fairseq's commands need besides the languages, since they do not read the task from the checkpoint.
_COMMAND_SETTINGS = (
    *("source_lang", "target_lang", "langs", "lang_pairs", *_STORED_PATHS),
    *("encoder_langtok", "decoder_langtok", "lang_tok_style", "lang_tok_replacing_bos_eos"),
)


def task_settings(task: Any) -> Any:
    return getattr(task, "args", None) or task.cfg


def languages_of(task: Any, model: Any) -> tuple[str | None, str | None]:
    """T5's prefix decides its target language, whatever the data's files are called."""
    source, target = (getattr(task_settings(task), name, None) for name in ("source_lang", "target_lang"))
    own = getattr(model.encoder, "prefix_lang", None) or target
    return source if own == target else None, own


def task_name(settings: Any) -> str:
    return getattr(settings, "_name", None) or settings.task


def command_flags(saved: Any) -> dict[str, Any]:
    """The flags that give fairseq's commands the task that `saved_task` set up from `saved`."""
    values = {name: getattr(saved, name, None) for name in _COMMAND_SETTINGS}
    listed = {name: ",".join(value) if isinstance(value, list) else value for name, value in values.items()}
    return {"task": task_name(saved)} | {name: value for name, value in listed.items() if value}


def saved_task(saved: Any, folder: Path, source_lang: str | None, target_lang: str | None) -> Any:
    """`saved` is the checkpoint's settings of its task, and is changed to fit the folder."""
    changes: dict[str, Any] = {"data": str(folder.resolve())}
    known = [file.name[5:-4] for file in sorted(folder.glob("dict.*.txt"))]
    if task_name(saved) == TASK_NAME:
        # Its model knows the languages.
        known = []
    if is_multilingual := task_name(saved) == _MULTILINGUAL:
        _fill_defaults(saved)
        changes |= _moved_files(saved, folder, has_own_dictionaries=bool(known))
        listed = read_lines(changes["lang_dict"]) if changes["lang_dict"] else saved.langs or _paired(saved)
        known = [lang.strip() for lang in listed if lang.strip()]
    of_data = data_utils.infer_language_pair(str(folder))
    for name, given, inferred in zip(("source_lang", "target_lang"), (source_lang, target_lang), of_data, strict=True):
        if not (lang := given or getattr(saved, name, None) or inferred):
            raise UserError(f"{folder} does not say which languages to translate; give them with -s and -t")
        changes[name] = _language(lang, known, folder)
    if is_multilingual:
        # The tags' numbers follow the whole list of languages, which the pairs would otherwise decide.
        changes |= {"langs": None if changes["lang_dict"] else known}
        changes |= {"lang_pairs": ["{source_lang}-{target_lang}".format(**changes)]}
    if hasattr(saved, "eval_bleu"):
        changes["eval_bleu"] = False
    if isinstance(saved, argparse.Namespace):
        vars(saved).update(changes)
    else:
        with open_dict(saved):
            saved.update(changes)
    return tasks.setup_task(saved, from_checkpoint=True)


def _paired(saved: Any) -> list[str]:
    pairs = saved.lang_pairs.split(",") if isinstance(saved.lang_pairs, str) else saved.lang_pairs
    return sorted({lang for pair in pairs for lang in pair.split("-")})


def _language(given: str, known: Collection[str], folder: Path) -> str:
    """In any letter case, and "en" for the only "en_XX"."""
    if given in known or not known:
        return given
    found = [lang for lang in known if given.casefold() in (lang.casefold(), lang.casefold().partition("_")[0])]
    found = found or matching_languages(given, known)
    if len(found) != 1:
        raise UnknownLanguageError(f"{folder} has no language '{given}'; choose from {', '.join(found or known)}")
    return found[0]


def _fill_defaults(saved: argparse.Namespace) -> None:
    """The task has gained settings since the published models were saved."""
    parser = argparse.ArgumentParser()
    tasks.TASK_REGISTRY[_MULTILINGUAL].add_args(parser)
    vars(saved).update(vars(parser.parse_args(["."])) | vars(saved))


def _moved_files(saved: argparse.Namespace, folder: Path, has_own_dictionaries: bool) -> dict[str, str | None]:
    """A file of the stored name in the folder comes first, then one of the name that the published folders use."""
    found: dict[str, str | None] = dict.fromkeys(_STORED_PATHS)
    for name, patterns in _STORED_PATHS.items():
        stored = getattr(saved, name)
        if stored or (name == "fixed_dictionary" and not has_own_dictionaries and not saved.source_dict):
            # Either kind of slash ends a folder's name here.
            same = [folder / PureWindowsPath(stored).name] if stored else []
            usual = [file for pattern in patterns for file in sorted(folder.glob(pattern))]
            found[name] = next((str(f) for f in [*same, *usual, Path(stored or folder)] if f.is_file()), None)
            if found[name] is None and name == "lang_dict" and (tagged := _tagged_languages(folder)):
                saved.langs = tagged
            elif found[name] is None:
                flag, file = name.replace("_", "-"), PureWindowsPath(stored or "model_dict.txt").name
                raise UserError(
                    f"the model was trained with --{flag} {stored or 'FILE'}; copy that file to {folder / file}"
                )
    return found


def _tagged_languages(folder: Path) -> list[str]:
    """M2M-100 comes with no list, but its dictionary holds every language's tag."""
    symbols = (line.partition(" ")[0] for file in folder.glob("model_dict*.txt") for line in read_lines(file))
    return [symbol[2:-2] for symbol in symbols if len(symbol) > 4 and symbol[:2] == symbol[-2:] == "__"]
