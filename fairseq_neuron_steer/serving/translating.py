"""Answering /translate and /compare. Nothing here prints, since messages would quote users' text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any, TypeVar

from fairseq_neuron_steer.checking.results import UNCHECKED, LineResult, Verdict
from fairseq_neuron_steer.edits.interventions import OVERFLOW
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.experiments.model import ModelSource
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.reports.changes import mark_changes
from fairseq_neuron_steer.serving import lookahead, snippets
from fairseq_neuron_steer.serving.catalogue import Catalogue
from fairseq_neuron_steer.serving.schemas import Translate
from fairseq_neuron_steer.serving.workers import stop_if
from fairseq_neuron_steer.translator import Translator

# A request goes to the engine in parts of this size, so that it can be dropped, and others need not wait for all of it.
_PART_LINES, _PART_CHARACTERS = 32, 2500
_Request = TypeVar("_Request", bound=Request)
_RAW = "raw decoding was asked for"


@dataclass(frozen=True)
class Translating:
    """`beam` and `raw` hold for requests that do not say."""

    model: Translator
    source: ModelSource
    catalogue: Catalogue
    beam: int = Search.beam
    raw: bool = False

    def translate(self, asked: Translate, left: Event) -> dict[str, Any]:
        asked = self._completed(asked)
        results = self._results(asked, self.catalogue.plan(asked), left)
        return {"results": [result.to_dict() for result in results]}

    def compare(self, asked: Translate, left: Event) -> dict[str, Any]:
        asked = self._completed(asked)
        plan = self.catalogue.plan(asked)
        results = list(self._results(asked, plan, left))
        steered = [sentence for result in results for sentence in result.sentences]
        plain = [sentence.plain if asked.edits or asked.clamps else sentence.text for sentence in steered]
        if None in plain:
            plain = [sentence.text for result in self._results(asked, Plan(), left) for sentence in result.sentences]
        return {
            "words": [result.sentence.words for result in results],
            "sentences": [
                vars(sentence) | dict(zip(("plain", "steered"), mark_changes(text or "", sentence.text), strict=True))
                for text, sentence in zip(plain, steered, strict=True)
                if sentence.source
            ],
            "command": snippets.command(asked, self.source, self.catalogue.sources),
            "python": snippets.python(asked, self.source, self.catalogue.sources),
        }

    def _completed(self, asked: Translate) -> Translate:
        raw = self.raw if asked.raw is None else asked.raw
        return asked.model_copy(update={"text": as_text(asked.text), "beam": asked.beam or self.beam, "raw": raw})

    def _results(self, asked: Translate, plan: Plan, left: Event) -> Iterator[LineResult]:
        search = Search(asked.beam or self.beam)
        # All are made first, so that a bad line is refused before any work.
        requests: Sequence[Any] = (
            list(self.model.with_plan(plan).requests(asked.text, search=search))
            if asked.raw
            else list(self.model.checker.requests(asked.text, plan, search))
        )
        for part in _parts(requests):
            stop_if(left)
            yield from map(_with_verdict, self.model.run(part) if asked.raw else lookahead.checked(self.model, part))


def as_text(lines: Sequence[str]) -> list[str]:
    """With a tab in it, a line's start could be read as its settings."""
    return [" ".join(line.split()) for line in lines]


def _parts(requests: Sequence[_Request]) -> Iterator[Sequence[_Request]]:
    start = characters = 0
    for end, request in enumerate(requests, start=1):
        characters += len(request.sentence.line)
        if end - start == _PART_LINES or characters >= _PART_CHARACTERS or end == len(requests):
            yield requests[start:end]
            start, characters = end, 0


def _with_verdict(result: Result) -> LineResult:
    if result.overflowed:
        raise UserError(f"{result.sentence.place}: {OVERFLOW}")
    if isinstance(result, LineResult):
        return result
    reasons = [_RAW, *([] if result.cut_off is None else [f"cut off: at {result.cut_off} tokens"])]
    return LineResult(**vars(result), sentences=[Verdict(result.sentence.line, result.text, UNCHECKED, reasons)])
