"""Names for results that change whenever anything that decides a result does."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version

from fairseq_neuron_steer.edits.interventions import REGISTERED_EDITS
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.text.sentences import Sentence

_THIS_PROCESS = uuid.uuid4().hex
_READ_BYTES = 1 << 20


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def file_digest(path: PathLike) -> str:
    """As sha256sum prints it."""
    content = hashlib.sha256()
    with open(path, "rb") as stream:
        while block := stream.read(_READ_BYTES):
            content.update(block)
    return content.hexdigest()


def edit_digest(plan: Plan) -> str:
    """Word numbers are left to `text_digest`. An edit in Python may change unseen, so no later run reuses it."""
    return digest(replace(plan, words=None).digest(), _THIS_PROCESS if plan.names & REGISTERED_EDITS.keys() else None)


def text_digest(sentences: Iterable[Sentence]) -> str:
    """The lines as the model reads them, and what each asks to have edited."""
    return digest([(s.index, s.words, s.ids, _aims(s), _ordered(s.only_words)) for s in sentences])


def installed_versions(*packages: str) -> dict[str, str]:
    versions = {}
    for package in packages:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions


def _aims(sentence: Sentence) -> object:
    aims = sentence.own_aims
    return None if aims is None else sorted((name, aim.strength, _ordered(aim.words)) for name, aim in aims.items())


def _ordered(words: frozenset[int] | None) -> list[int] | None:
    return None if words is None else sorted(words)
