"""The spaCy pipeline of each language, loaded once."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from fairseq_neuron_steer.core.errors import UserError

if TYPE_CHECKING:
    from spacy.language import Language

PIPELINES = {"en": "en_core_web_md", "de": "de_core_news_md"}


def require_pipeline(lang: str) -> str:
    """The name of the language's pipeline, if it is installed. Imports nothing, so it can run before long work."""
    if lang not in PIPELINES:
        raise UserError(f"there is no parser for the language '{lang}'; choose {' or '.join(PIPELINES)}")
    name = PIPELINES[lang]
    if find_spec("spacy") is None:
        raise ModuleNotFoundError("No module named 'spacy'", name="spacy")
    if find_spec(name) is None:
        raise UserError(
            f"the spaCy pipeline {name} is not installed; run python -m spacy download {name} "
            f"(with conda: conda install -c conda-forge spacy-model-{name})"
        )
    return name


def load_pipeline(lang: str, exclude: Iterable[str] = ()) -> Language:
    """The pipeline for "en" or "de", without the components in `exclude`. Callers share it: do not change it."""
    return _load(require_pipeline(lang), frozenset(exclude))


@cache
def _load(name: str, exclude: frozenset[str]) -> Language:
    import spacy

    return spacy.load(name, exclude=sorted(exclude))
