"""One sentence on its way through the checks, and its verdict."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fairseq_neuron_steer.checking.attempts import INVENTED, Attempt
from fairseq_neuron_steer.checking.results import FAILED, OK, UNCHANGED, UNCHECKED, LineRequest, Verdict
from fairseq_neuron_steer.checking.splitting import Part
from fairseq_neuron_steer.edits.interventions import Aims
from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.language.checks.case import Case, Wish
from fairseq_neuron_steer.language.checks.rewording import Rewording

# Whatever the edit, a line with one of these has lost some of the user's text.
_LOSSES = ("placeholder", "unknown")
_RETRY_BEAM = 5


@dataclass(eq=False)
class Trial:
    """`first` is the plain translation, or an experiment's own. `edited` is the best so far under `wishes`."""

    line: LineRequest
    first: Attempt
    why_unchecked: str | None = None
    is_experiment: bool = False
    is_ignored: bool = False
    wishes: dict[Wish, Aims] = field(default_factory=dict)
    case: Case | None = None
    rewording: Rewording | None = None
    # The plain translation in the wished address, by rule.
    readdressed: str | None = None
    edited: Attempt | None = None
    seen: set[str] = field(default_factory=set)

    @property
    def part(self) -> Part:
        return self.first.part

    @property
    def source(self) -> str:
        return self.part.protected.readable(self.part.protected.text)

    @property
    def may_be_retried(self) -> bool:
        return not self.is_experiment and self.part.protected.has_words and bool(self.part.sentence.ids)

    @property
    def chosen(self) -> Attempt:
        return self.edited if self.edited and not self.edited.faults else self.first

    def wider(self, **options: float) -> Search:
        """A multiple of the beam that was asked for, which suits the search's other options too."""
        search = self.line.search or Search()
        beam = math.ceil(_RETRY_BEAM / search.beam) * search.beam
        return replace(search, beam=beam, options=tuple((dict(search.options) | options).items()))

    def consider_plain(self, attempts: Sequence[Attempt]) -> None:
        """A model that recites fails to copy a lead, or says something new each time. Then only confidence counts."""
        best = min(attempts, key=lambda each: len(each.faults))
        # What is left in the source's language should at least be the source.
        other = self.source if self.first.is_untranslated else None if best.is_untranslated else best.readable
        wavers = self.first.is_doubtful and other is not None and self.first.differs_from(other)
        self.is_ignored |= wavers or INVENTED in attempts[0].faults
        for each in (self.first, *attempts):
            if self.is_ignored and each.may_be_recited and INVENTED not in each.faults:
                each.faults.append(INVENTED)
        self.first = min((self.first, *attempts), key=self._demerit)

    def _demerit(self, attempt: Attempt) -> tuple[int, float]:
        own = [fault for fault in attempt.faults if fault != INVENTED]
        return len(own), -attempt.score if self.is_ignored else len(attempt.faults)

    def consider_edited(self, attempt: Attempt) -> None:
        """A failure is explained by the first attempt. Of those that pass, the one nearest the plain wording wins."""
        best = self.edited
        if best is None or (not attempt.faults and (best.faults or attempt.reworded < best.reworded)):
            self.edited = attempt

    def verdict(self) -> Verdict:
        protected = self.part.protected
        plain = None if self.is_experiment else protected.restored(self.first.text)
        status, reasons = self._status()
        return Verdict(protected.original, protected.restored(self.chosen.text), status, reasons, plain)

    def _status(self) -> tuple[str, Sequence[str]]:
        lost = list(dict.fromkeys(map(str, self.chosen.faults)))
        if self.is_experiment:
            has_loss = any(fault.kind in _LOSSES for fault in self.first.faults)
            return (FAILED, lost) if has_loss else (UNCHECKED, [str(self.why_unchecked), *lost])
        if self.edited is self.chosen:
            return (UNCHECKED, [self.why_unchecked]) if self.why_unchecked else (OK, [])
        if self.edited is not None:
            found = (self.part.protected.named(f"{fault} when edited") for fault in self.edited.faults)
            return FAILED, list(dict.fromkeys([*lost, *found]))
        return (FAILED, lost) if lost else (UNCHANGED if self.line.has_edits else OK, [])
