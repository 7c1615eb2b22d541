"""The spaCy pipeline of each language, loaded once."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.languages import languages

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

_BATCH_LINES = 64
_MOST_THREADS = 4


def has_pipeline(lang: str) -> bool:
    return lang in languages() and find_spec(languages()[lang].pipeline) is not None


def require_pipeline(lang: str) -> str:
    """The name of the language's pipeline, if it is installed. Imports nothing, so it can run before long work."""
    if lang not in languages():
        raise UserError(f"there is no parser for the language '{lang}'; choose {' or '.join(languages())}")
    if not has_pipeline(lang):
        raise UserError(how_to_install(lang))
    return languages()[lang].pipeline


def how_to_install(lang: str) -> str:
    name = languages()[lang].pipeline
    return (
        f"the spaCy pipeline {name} is not installed; run python -m spacy download {name} "
        f"(with conda: conda install -c conda-forge spacy-model-{name})"
    )


def load_pipeline(lang: str, exclude: Iterable[str] = ()) -> Language:
    """Without the components in `exclude`. Callers share it: do not change it."""
    return _load(require_pipeline(lang), lang, frozenset(exclude))


def parse(texts: Sequence[str], lang: str, lemmas: bool = False) -> Iterator[Doc]:
    """In order. spaCy's matrix products run on one core and release the GIL, so threads parse side by side."""
    if not texts:
        return
    pipeline = load_pipeline(lang, exclude=["ner"] if lemmas else ["ner", "lemmatizer"])
    limit = os.environ.get("OMP_NUM_THREADS", "")
    count = max(1, min(_MOST_THREADS, int(limit) if limit.isdecimal() else os.cpu_count() or 1))
    size = min(_BATCH_LINES, max(8, -(-len(texts) // count)))
    batches = [texts[start : start + size] for start in range(0, len(texts), size)]
    threads = ThreadPoolExecutor(count)
    try:
        for docs in threads.map(lambda batch: list(pipeline.pipe(batch)), batches):
            yield from docs
    finally:
        threads.shutdown(cancel_futures=True)


def refuse_other_language(lines: Iterable[str], lang: str, name: str, remedy: str | None = None) -> None:
    """Refuse text that is plainly in another language, in which a parser would quietly find nothing."""
    text = "\n".join(lines)
    hits = {code: len(language.telltales.findall(text)) for code, language in languages().items()}
    likeliest = max(hits, key=hits.__getitem__)
    if hits[likeliest] >= 10 * (hits[lang] + 1):
        raise UserError(
            f"{name} looks like '{likeliest}' text, not '{lang}'; "
            + (remedy or f"check the file, or give --lang {likeliest}")
        )


@cache
def _load(name: str, lang: str, exclude: frozenset[str]) -> Language:
    import spacy

    tokenise = languages()[lang].tokenise
    pipeline = spacy.load(name, exclude=sorted({*exclude, "tokenizer"} if tokenise else exclude))
    if tokenise:
        pipeline.tokenizer = partial(tokenise, pipeline.vocab)
    return pipeline
