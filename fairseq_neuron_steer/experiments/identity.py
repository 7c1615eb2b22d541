"""Names for results that change whenever anything that decides a result does."""

from __future__ import annotations

import functools
import hashlib
import uuid
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.edits.plan import Plan

_THIS_PROCESS = uuid.uuid4().hex
_READ_BYTES = 1 << 20
PACKAGES = (
    "fairseq-neuron-steer",
    "fairseq",
    "fairseq-fixed",
    "torch",
    "numpy",
    "sacremoses",
    "sentencepiece",
    "subword-nmt",
    "tokenizers",
)


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def file_digest(path: PathLike) -> str:
    """As sha256sum prints it."""
    content = hashlib.sha256()
    with open(path, "rb") as stream:
        while block := stream.read(_READ_BYTES):
            content.update(block)
    return content.hexdigest()


def code_digests(folder: PathLike) -> dict[str, str]:
    return {file.relative_to(folder).as_posix(): file_digest(file) for file in sorted(Path(folder).rglob("*.py"))}


def result_key(model_identity: str, plan: Plan, *settings: object) -> str:
    """An edit in Python may change unseen, so no later process reuses its results."""
    process = _THIS_PROCESS if plan.has_users_code else None
    return digest(model_identity, installed_versions(*PACKAGES), plan.digest(), process, settings)


def text_digest(sentences: Iterable[Sentence]) -> str:
    """The lines as they were typed, and as the model reads them."""
    return digest([(sentence.index, sentence.line, sentence.ids) for sentence in sentences])


@functools.cache
def installed_versions(*packages: str) -> dict[str, str]:
    versions = {}
    for package in packages:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions
