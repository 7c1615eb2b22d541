"""One sentence on its way through the checks, and the translations that were tried for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fairseq_neuron_steer.checking.results import FAILED, OK, UNCHANGED, UNCHECKED, LineRequest, Verdict
from fairseq_neuron_steer.checking.splitting import Part
from fairseq_neuron_steer.edits.interventions import Aims
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.language.checks.attributes import Case, Wish
from fairseq_neuron_steer.language.checks.fault import Fault

# Whatever the edit, a line with one of these has lost some of the user's text.
_LOSSES = ("placeholder", "unknown")


@dataclass
class Attempt:
    """One hypothesis of a result. `text` still has its stand-ins, and `readable` is what the checks see."""

    request: Request
    result: Result
    rank: int
    text: str
    readable: str
    faults: list[Fault]


@dataclass(eq=False)
class Trial:
    """`first` is the plain translation, or an experiment's own. `edited` is the best so far under `wishes`."""

    line: LineRequest
    part: Part
    first: Attempt
    wishes: dict[Wish, Aims] = field(default_factory=dict)
    # The wishes that must hold. A sentence with none is tried once, and is no failure if it stays plain.
    needed: list[Wish] = field(default_factory=list)
    case: Case | None = None
    edited: Attempt | None = None
    seen: set[str] = field(default_factory=set)
    why_unchecked: str | None = None
    is_experiment: bool = False

    @property
    def source(self) -> str:
        return self.part.protected.readable(self.part.protected.text)

    @property
    def chosen(self) -> Attempt:
        return self.edited if self.edited and not self.edited.faults else self.first

    def request(self, search: Search | None, strength: float = 0.0) -> Request:
        aims = {each: replace(aim, strength=strength) for own in self.wishes.values() for each, aim in own.items()}
        return Request(self.part.sentence, aims if strength else {}, search, self.line.record)

    def verdict(self) -> Verdict:
        protected = self.part.protected
        plain = None if self.is_experiment else protected.restored(self.first.text)
        status, reasons = self._status()
        return Verdict(protected.original, protected.restored(self.chosen.text), status, reasons, plain)

    def _status(self) -> tuple[str, Sequence[str]]:
        lost = [str(fault) for fault in self.chosen.faults]
        if self.is_experiment:
            has_loss = any(fault.kind in _LOSSES for fault in self.first.faults)
            return (FAILED, lost) if has_loss else (UNCHECKED, [str(self.why_unchecked), *lost])
        if self.edited is self.chosen:
            return (UNCHECKED, [self.why_unchecked]) if self.why_unchecked else (OK, [])
        if self.edited is not None and self.needed:
            return FAILED, list(dict.fromkeys([*lost, *map(str, self.edited.faults)]))
        return (FAILED, lost) if lost else (UNCHANGED if self.line.has_edits else OK, [])
