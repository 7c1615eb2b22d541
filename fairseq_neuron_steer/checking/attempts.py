"""A model's hypotheses for one sentence as text, each with the faults that the source shows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from torch import Tensor

from fairseq_neuron_steer.checking.splitting import Part
from fairseq_neuron_steer.checking.unknown import Completer
from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.engine.requests import Request, Result
from fairseq_neuron_steer.language.checks.fault import UNKNOWN, UNSPELT, Fault
from fairseq_neuron_steer.language.checks.meaning import Meaning

INVENTED = Fault("invented", "the model ignores this sentence, and writes something else")
# Log probabilities: of a translation's mean token, and of the less likely of its first two.
_DOUBTFUL_MEAN, _DOUBTFUL_START = -0.6, -1.75
_CONFIDENT_MEAN, _LONGEST_RECITED = -0.5, 16
_LEAST_SHARED = 0.3


@dataclass
class Attempt:
    """The hypothesis of this `rank` in a result. `text` still has its stand-ins."""

    part: Part
    request: Request
    result: Result
    rank: int
    text: str
    faults: list[Fault] = field(default_factory=list)
    # How many words of the plain translation it lacks or adds, beyond what its attributes call for.
    reworded: int = 0
    # Whether needless changes were undone, so that `text` is no longer the hypothesis.
    is_rewritten: bool = False

    @property
    def readable(self) -> str:
        return self.part.protected.readable(self.text)

    @property
    def cut_off(self) -> int | None:
        limit = self.result.cut_off if self.part.protected.has_words else None
        return limit if limit is not None and len(self.result.hypotheses[self.rank]["tokens"]) > limit else None

    @property
    def score(self) -> float:
        """Of its mean token, whatever length penalty the search had."""
        return self.result.hypotheses[self.rank]["positional_scores"].mean().item()

    @property
    def is_doubtful(self) -> bool:
        """A model that ignores its source and recites training data is unsure how to begin."""
        scores = self.result.hypotheses[self.rank]["positional_scores"]
        return self.score < _DOUBTFUL_MEAN and scores[:2].min().item() < _DOUBTFUL_START

    @property
    def may_be_recited(self) -> bool:
        """For a model that is known to ignore this sentence. What it recites is short, and a little unlikely."""
        return self.is_doubtful or (self.score < _CONFIDENT_MEAN and len(self.text.split()) <= _LONGEST_RECITED)

    @property
    def is_untranslated(self) -> bool:
        return any(fault.kind == "untranslated" for fault in self.faults)

    def differs_from(self, text: str) -> bool:
        """Whether a text in the same language says something else altogether."""
        mine, theirs = (set(re.findall(r"\b\w{4}", each.casefold())) for each in (self.readable, text))
        return len(mine & theirs) < _LEAST_SHARED * len(mine | theirs)


@dataclass(frozen=True)
class Attempter:
    engine: Engine
    decode: Callable[[Tensor], str]
    complete: Completer
    meaning: Meaning | None

    def run(self, asked: Sequence[tuple[Part, Request]]) -> Iterator[Iterator[Attempt]]:
        results = self.engine.run(request for _, request in asked) if asked else ()
        return (self.read(*each, result) for each, result in zip(asked, results, strict=True))

    def read(self, part: Part, request: Request, result: Result) -> Iterator[Attempt]:
        """Best first. A sentence with nothing to translate is copied."""
        protected = part.protected
        if not protected.has_words:
            yield Attempt(part, request, result, 0, protected.text, list(protected.source_faults()))
            return
        for rank, hypothesis in enumerate(result.hypotheses):
            decoded = self.decode(hypothesis["tokens"])
            text = protected.mended(self.complete(part.without_lead(decoded), protected.text))
            attempt = self.with_text(Attempt(part, request, result, rank, text), text)
            if part.lead and decoded[:1].isalpha() and attempt.is_doubtful:
                attempt.faults.append(INVENTED)
            yield attempt

    def with_text(self, attempt: Attempt, text: str) -> Attempt:
        protected = attempt.part.protected
        faults = [*protected.source_faults(), *protected.faults(text)]
        if UNKNOWN in text:
            faults.append(UNSPELT)
        if attempt.cut_off is not None:
            faults.append(Fault("cut off", f"at {attempt.cut_off} tokens"))
        if self.meaning:
            faults += self.meaning.against_source(protected.readable(protected.text), protected.readable(text))
        return replace(attempt, text=text, faults=faults, reworded=0)
