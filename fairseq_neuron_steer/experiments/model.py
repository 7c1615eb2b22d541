"""A model as commands and workers name it, and its identity."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.experiments.identity import code_digests, digest, file_digest
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.text.splitting import Splitting

if TYPE_CHECKING:
    from fairseq_neuron_steer.engine.requests import Search
    from fairseq_neuron_steer.translator import Translator

_JOB_SENTENCES, _BATCHES_IN_A_JOB = 128, 4


def job_size(search: Search | None) -> int:
    """How many lines go to a worker, or into the store, at a time."""
    return _BATCHES_IN_A_JOB * search.batch_size if search and search.batch_size else _JOB_SENTENCES


@dataclass(frozen=True)
class ModelSource:
    """All that another process needs to load the same model."""

    model: str
    checkpoint: str | None = None
    source_lang: str | None = None
    target_lang: str | None = None
    run: RunSettings = field(default_factory=RunSettings)
    device: str | None = None
    user_dir: str | None = None
    splitting: Splitting = field(default_factory=Splitting)

    def absolute(self) -> ModelSource:
        model = os.path.abspath(self.model) if os.path.exists(self.model) else self.model
        return replace(self, model=model, user_dir=self.user_dir and os.path.abspath(self.user_dir))

    def load(self) -> Translator:
        from fairseq_neuron_steer.translator import Translator

        keywords = {name: value for name, value in vars(self).items() if name not in ("run", "splitting")}
        translator = Translator.load(**keywords, **vars(self.run), **vars(self.splitting))
        translator.engine.owns_models = True
        return translator


class LoadedModel:
    def __init__(self, source: ModelSource) -> None:
        from fairseq_neuron_steer.modeling.folders import ModelFolder

        self.source = source
        self.folder = ModelFolder.find(source.model, source.checkpoint, source.source_lang, source.target_lang)
        self.files = self.folder.files()
        self._stamps = _stamps(self.files)
        self.translator = source.load()

    @property
    def target_lang(self) -> str:
        return self.translator.target_lang

    @cached_property
    def file_digests(self) -> dict[str, str]:
        digests = {file.name: file_digest(file) for file in self.files}
        if self.source.user_dir is not None:
            digests |= {f"user-dir/{name}": value for name, value in code_digests(self.source.user_dir).items()}
        if _stamps(self.files) != self._stamps:
            raise UserError(f"{self.source.model} changed while it was being loaded; work on a copy of it")
        return digests

    @cached_property
    def identity(self) -> str:
        """The same on every machine that has these files and this package's code."""
        anywhere = replace(self.source, model="", device=None, user_dir=None)
        return digest(self.file_digests, anywhere, code_digests(Path(__file__).parent.parent))


def _stamps(files: Iterable[Path]) -> list[tuple[int, int]]:
    return [(status.st_mtime_ns, status.st_size) for status in map(os.stat, files)]
