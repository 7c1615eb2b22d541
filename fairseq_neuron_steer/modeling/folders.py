"""Model folders as fairseq's hub ships them."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fairseq import checkpoint_utils, utils
from fairseq.dataclass.configs import GenerationConfig
from omegaconf import OmegaConf

from fairseq_neuron_steer.files import shell
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.modeling import manifest
from fairseq_neuron_steer.modeling.checkpoints import check_finite, loading_explained
from fairseq_neuron_steer.modeling.importers.cache import cached_import
from fairseq_neuron_steer.modeling.importers.repository import is_pretrained_folder
from fairseq_neuron_steer.modeling.saved_task import DICTIONARIES, LANGUAGE_LISTS, saved_task, task_settings
from fairseq_neuron_steer.modeling.tagged_task import SIDES, TaggedTask
from fairseq_neuron_steer.modeling.tokenisers import ADDED_WORDS_FILE, SUBWORD_FILES, TRUECASE_FILE, text_settings
from fairseq_neuron_steer.text.splitting import Splitting


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    checkpoints: list[Path]
    source_lang: str | None = None
    target_lang: str | None = None
    splitting: Splitting = field(default_factory=Splitting)

    @classmethod
    def find(
        cls,
        model: PathLike,
        checkpoint: str | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
        splitting: Splitting | None = None,
    ) -> ModelFolder:
        """`model` is a folder, a checkpoint in one, or a Hugging Face name or folder. Join checkpoints with ":"."""
        path = Path(model)
        if path.is_file():
            path, checkpoint = path.parent, checkpoint or path.name
        elif not path.is_dir() or is_pretrained_folder(path):
            path = cached_import(str(model), source_lang, target_lang)
        checkpoints = [path / name for name in checkpoint.split(os.pathsep)] if checkpoint else _checkpoints(path)
        if missing := [file for file in checkpoints if not file.is_file()]:
            raise UserError(f"{missing[0]}: no such checkpoint; check --checkpoint")
        if not _matching(path, DICTIONARIES):
            raise UserError(f"{path} has no dictionaries; copy the dict.*.txt files of the model's data folder there")
        return cls(path, checkpoints, source_lang, target_lang, splitting or Splitting())

    def files(self) -> list[Path]:
        """Every file that decides what the model does."""
        subwords = [name.format(lang="*") for name in (*SUBWORD_FILES, TRUECASE_FILE)]
        if imported := manifest.Manifest.read(self.path):
            subwords = [manifest.FILE, ADDED_WORDS_FILE, *imported.subwords]
        return [*self.checkpoints, *_matching(self.path, (*DICTIONARIES, *LANGUAGE_LISTS, *subwords))]

    def translates(self) -> bool:
        """As its manifest says, unless both languages are given: BART can be fine-tuned to translate."""
        imported = manifest.Manifest.read(self.path)
        return imported is None or imported.translates or bool(self.source_lang and self.target_lang)

    def data_files(self) -> list[Path]:
        """Binarised data that lies beside the model."""
        return _matching(self.path, ("*.bin", "*.idx"))

    def open(self) -> tuple[dict[str, Any], Any]:
        """The first checkpoint, and its task on this folder's files."""
        first = str(self.checkpoints[0])
        state = checkpoint_utils.load_checkpoint_to_cpu(first, mmap=True)
        with loading_explained([first]):
            return state, saved_task(state["cfg"].task, self.path, self.source_lang, self.target_lang)

    def text_settings(self, task: Any, side: str = "source") -> dict[str, dict[str, Any] | None]:
        """fairseq's `tokenizer` and `bpe` for the "source" or the "target"."""
        own = task_settings(task)
        languages = own.source_lang, own.target_lang
        splitting = self.splitting if side == "source" else replace(self.splitting, lowercase=None, truecase=None)
        dictionaries = task.source_dictionary, task.target_dictionary
        return text_settings(self.path, languages, SIDES.index(side), dictionaries, splitting)

    def load(self) -> tuple[Any, Any, list[Any]]:
        """The configuration, task and models, as fairseq's GeneratorHubInterface takes them."""
        state, task = self.open()
        models: list[Any] = []
        paths = [str(file) for file in self.checkpoints]
        for path in paths:
            with loading_explained([path]):
                (model,), saved = checkpoint_utils.load_model_ensemble(
                    [path], task=task, state=None if models else state
                )
            models.append(model)
        check_finite(models, paths)
        if isinstance(task, TaggedTask):
            task.use_plain_codes()
        cfg = OmegaConf.create({"dataset": {"max_tokens": None, "batch_size": 64}}, flags={"allow_objects": True})
        # Search starts from fairseq's defaults, not from whatever a training run had set.
        cfg.generation, cfg.task, cfg.model = GenerationConfig(), state["cfg"].task, saved.model
        cfg.update(self.text_settings(task))
        return cfg, task, models


def model_flags(model: PathLike, user_dir: str | None, **keywords: object) -> str:
    """The flags of neuron-steer that load this model, but for its languages."""
    return shell.flags(model=model, **keywords, user_dir=None if _is_this_package(user_dir) else user_dir)


def _is_this_package(user_dir: str | None) -> bool:
    return user_dir is not None and os.path.basename(os.path.normpath(user_dir)) == __name__.partition(".")[0]


def import_user_dir(user_dir: str | None) -> None:
    if _is_this_package(user_dir):
        return
    try:
        utils.import_user_module(Namespace(user_dir=user_dir))
    except FileNotFoundError as error:
        if error.errno is not None:
            raise
        raise UserError(f"--user-dir {user_dir}: no such folder; check the path") from None


def _matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return sorted({file for pattern in patterns for file in folder.glob(pattern) if file.is_file()})


def _checkpoints(folder: Path) -> list[Path]:
    files = sorted(folder.glob("*.pt"), key=lambda file: (len(file.name), file.name))
    for pattern in (r"model\.pt", r"model\d+\.pt", r"checkpoint_best\.pt", r"checkpoint_last\.pt"):
        if found := [file for file in files if re.fullmatch(pattern, file.name)]:
            return found
    # M2M-100's has a name of its own, and steering files may lie beside it.
    named = [file for file in files if "checkpoint" in file.name] or files
    if len(named) != 1:
        raise UserError(f"{folder} has no model.pt; name the checkpoint with --checkpoint")
    return named
