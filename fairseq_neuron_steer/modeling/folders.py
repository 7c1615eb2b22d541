"""Model folders as fairseq's hub ships them."""

from __future__ import annotations

import os
import re
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairseq import checkpoint_utils, utils
from fairseq.data import data_utils
from fairseq.dataclass.configs import FairseqConfig
from omegaconf import OmegaConf, open_dict

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.modeling import t5_import
from fairseq_neuron_steer.modeling.bpe_codes import BPE_NAME
from fairseq_neuron_steer.modeling.checkpoints import check_finite, loading_explained
from fairseq_neuron_steer.text.alignment import WORD_START

_TOKENISER_FILES = {
    t5_import.SENTENCEPIECE_FILE: ("sentencepiece", "sentencepiece_model"),
    "bpecodes": (BPE_NAME, "bpe_codes"),
    "code": (BPE_NAME, "bpe_codes"),
}


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    checkpoints: list[Path]
    source_lang: str | None = None
    target_lang: str | None = None

    @classmethod
    def find(
        cls,
        model: PathLike,
        checkpoint: str | None = None,
        source_lang: str | None = None,
        target_lang: str | None = None,
    ) -> ModelFolder:
        """`model` is a folder, a checkpoint in one, or a supported model's name. Join checkpoints with ":"."""
        path = Path(model)
        if path.is_file():
            path, checkpoint = path.parent, checkpoint or path.name
        elif not path.is_dir():
            if (name := t5_import.hub_name(str(model))) is None:
                raise UserError(
                    f"{model} is neither a model folder nor a supported model; "
                    f"check the path, or choose from {', '.join(t5_import.SUPPORTED_MODELS)}"
                )
            path = t5_import.cached_import(name, target_lang or "de")
        checkpoints = [path / name for name in checkpoint.split(os.pathsep)] if checkpoint else _checkpoints(path)
        if missing := [file for file in checkpoints if not file.is_file()]:
            raise UserError(f"{missing[0]}: no such checkpoint; check --checkpoint")
        if not any(path.glob("dict*.txt")):
            raise UserError(f"{path} has no dictionaries; copy the dict.*.txt files of the model's data folder there")
        return cls(path, checkpoints, source_lang, target_lang)

    def files(self) -> list[Path]:
        """Every file that decides what the model does."""
        tokenisers = [self.path / name for name in _TOKENISER_FILES if (self.path / name).exists()]
        return [*self.checkpoints, *sorted(self.path.glob("dict*.txt")), *tokenisers]

    def tokenisation(self, source_lang: str) -> dict[str, str]:
        """fairseq's settings for splitting text, as the folder's files imply them."""
        for name, (bpe, setting) in _TOKENISER_FILES.items():
            if (self.path / name).exists():
                moses = {"tokenizer": "moses"} if bpe == BPE_NAME else {}
                return {"bpe": bpe, setting: str(self.path / name), **moses}
        dictionary = self.path / f"dict.{source_lang}.txt"
        lines = dictionary.read_text(encoding="utf-8").split("\n") if dictionary.exists() else []
        symbols = {line.partition(" ")[0] for line in lines if line and not line.startswith("madeupword")}
        if WORD_START in symbols and all(len(symbol) == 1 for symbol in symbols):
            return {"bpe": "characters"}
        return {}

    def saved_task(self) -> tuple[str, str, str]:
        """The first checkpoint's task, and the source and target language to use."""
        state = checkpoint_utils.load_checkpoint_to_cpu(str(self.checkpoints[0]))
        task = state["cfg"].task
        return getattr(task, "_name", None) or task.task, *self._languages(task)

    def load(self) -> tuple[Any, Any, list[Any]]:
        """The configuration, task and models, as fairseq's GeneratorHubInterface takes them."""
        languages = {"source_lang": self.source_lang, "target_lang": self.target_lang}
        overrides = {"data": str(self.path.resolve()), "eval_bleu": False} | {k: v for k, v in languages.items() if v}
        paths = [str(file) for file in self.checkpoints]
        try:
            with loading_explained(paths, str(self.path)):
                models, saved, task = checkpoint_utils.load_model_ensemble_and_task(paths, arg_overrides=overrides)
        except Exception as error:
            if "Could not infer language pair" in str(error):
                self.saved_task()  # says how to give it
            raise
        check_finite(models, paths)
        source_lang, target_lang = self._languages(getattr(task, "args", None) or task.cfg)
        splitting = self.tokenisation(source_lang)
        cfg = OmegaConf.create({}, flags={"allow_objects": True})
        with open_dict(cfg):
            # Search and batching start from fairseq's defaults, not from whatever a training run had set.
            defaults = FairseqConfig()
            cfg.generation, cfg.dataset = defaults.generation, {"max_tokens": None, "batch_size": 64}
            cfg.task, cfg.model = saved.task, saved.model
            cfg.bpe = {"_name": splitting.pop("bpe"), **splitting} if splitting else None
            cfg.tokenizer = None
            if splitting.get("tokenizer"):
                del cfg.bpe["tokenizer"]
                cfg.tokenizer = {"_name": "moses", "source_lang": source_lang, "target_lang": target_lang}
        return cfg, task, models

    def _languages(self, task: Any) -> tuple[str, str]:
        of_data = data_utils.infer_language_pair(str(self.path))
        source = self.source_lang or getattr(task, "source_lang", None) or of_data[0]
        target = self.target_lang or getattr(task, "target_lang", None) or of_data[1]
        if not (source and target):
            raise UserError(
                f"{self.checkpoints[0]} does not say which languages to translate; give them with -s and -t"
            )
        return source, target


def import_user_dir(user_dir: str | None) -> None:
    try:
        utils.import_user_module(Namespace(user_dir=user_dir))
    except FileNotFoundError as error:
        if error.errno is not None:
            raise
        raise UserError(f"--user-dir {user_dir}: no such folder; check the path") from None


def _checkpoints(folder: Path) -> list[Path]:
    files = sorted(folder.glob("*.pt"), key=lambda file: (len(file.name), file.name))
    for pattern in (r"model\.pt", r"model\d+\.pt", r"checkpoint_best\.pt", r"checkpoint_last\.pt"):
        if found := [file for file in files if re.fullmatch(pattern, file.name)]:
            return found
    if len(files) != 1:
        raise UserError(f"{folder} has no model.pt; name the checkpoint with --checkpoint")
    return files
