"""What goes into checked translation, and what comes out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fairseq_neuron_steer.checking import wishes
from fairseq_neuron_steer.engine.requests import Request, Result
from fairseq_neuron_steer.text.sentences import Overlong

OK, UNCHANGED, FAILED, UNCHECKED = STATUSES = "ok", "unchanged", "failed", "unchecked"
_LINES_NAMED = 20


@dataclass(frozen=True, eq=False)
class LineRequest(Request):
    """Its `sentence` is a whole line, of which only the words are known yet."""

    overlong: Overlong = Overlong.REFUSE
    # With none in the whole run, a plain translation is what was asked for.
    has_edits: bool = False

    def __post_init__(self) -> None:
        """Whether words can be recorded is asked of each sentence."""

    @cached_property
    def why_experiment(self) -> str | None:
        return wishes.why_experiment(self.aims)


@dataclass(frozen=True)
class Verdict:
    """One sentence. `plain` is its unedited translation, where one was made."""

    source: str
    text: str
    status: str
    reasons: Sequence[str] = ()
    plain: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class LineResult(Result):
    """`line` counts from 1. The status is the worst of its `sentences`."""

    sentences: Sequence[Verdict] = ()
    plain: str | None = None

    @property
    def line(self) -> int:
        return self.sentence.index + 1

    @property
    def status(self) -> str:
        found = {each.status for each in self.sentences}
        return next((status for status in (FAILED, UNCHECKED, OK) if status in found), UNCHANGED)

    @property
    def reasons(self) -> list[str]:
        numbered = [
            f"sentence {number}: {reason}" if each.status == FAILED and len(self.sentences) > 1 else reason
            for number, each in enumerate(self.sentences, start=1)
            for reason in each.reasons
        ]
        return list(dict.fromkeys(numbered))

    def to_dict(self) -> dict[str, Any]:
        """A line of `translate --report`."""
        return {"line": self.line, "text": self.text, "status": self.status, "reasons": self.reasons}

    def __repr__(self) -> str:
        return f"LineResult({', '.join(f'{name}={value!r}' for name, value in self.to_dict().items())})"


class Tally:
    """The counts that end a run."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._failed: list[int] = []
        self._why_unchecked = ""

    def add(self, result: LineResult) -> LineResult:
        self.counts[result.status] += 1
        if result.status == FAILED and len(self._failed) < _LINES_NAMED:
            self._failed.append(result.line)
        if result.status == UNCHECKED:
            self._why_unchecked = self._why_unchecked or result.reasons[0]
        return result

    def __str__(self) -> str:
        more = self.counts[FAILED] - len(self._failed)
        notes = {
            FAILED: f" (line{'s' * (len(self._failed) > 1)} {', '.join(map(str, self._failed))}"
            + (f" and {more:,} more)" if more else ")"),
            UNCHECKED: f" ({self._why_unchecked})",
        }
        counts = [f"{self.counts[each]:,} {each}{notes.get(each, '')}" for each in STATUSES if self.counts[each]]
        total = self.counts.total()
        return f"{total:,} line{'s' * (total != 1)}: {', '.join(counts) or 'nothing to translate'}"
