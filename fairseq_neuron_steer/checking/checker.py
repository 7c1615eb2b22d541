"""Translating lines sentence by sentence, and trying again where a check fails."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from torch import Tensor

from fairseq_neuron_steer.checking import editing, wishes
from fairseq_neuron_steer.checking.attempts import Attempter
from fairseq_neuron_steer.checking.recordings import TargetReader, joined_recording, record_returned_texts
from fairseq_neuron_steer.checking.results import FAILED, LineRequest, LineResult, Verdict
from fairseq_neuron_steer.checking.splitting import LEADS, Part, Splitter
from fairseq_neuron_steer.checking.trials import Trial
from fairseq_neuron_steer.checking.unknown import Completer
from fairseq_neuron_steer.edits.aiming import split_inline
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.files.errors import located
from fairseq_neuron_steer.language.checks.meaning import Meaning
from fairseq_neuron_steer.language.languages import short_code
from fairseq_neuron_steer.text.batching import windows
from fairseq_neuron_steer.text.sentences import Overlong, Sentence

# Lines that are judged and retried together. Their activations wait in memory, so recording takes fewer.
_FIRST_WINDOW, _WINDOW, _RECORDED_WINDOW = 128, 256, 64


class Checker:
    """`decode` turns tokens into text, and `can_write` says whether the model has the pieces for a target text."""

    def __init__(
        self,
        engine: Engine,
        languages: tuple[str | None, str | None],
        decode: Callable[[Tensor], str],
        can_write: Callable[[str], bool],
        read_target: TargetReader,
        translates: bool = True,
    ) -> None:
        self._engine, self._read_target, can_write = engine, read_target, lru_cache(8192)(can_write)
        self._languages = source, target = short_code(languages[0]), short_code(languages[1])
        # A summariser needs the whole line, and may leave things out.
        meaning = Meaning(source, target) if translates and source != target else None
        self._splitter = Splitter(engine.sources, source if meaning else None, can_write)
        self._attempter = Attempter(engine, decode, Completer(target, can_write), meaning)

    def requests(
        self,
        lines: Iterable[str | Sentence],
        plan: Plan,
        search: Search,
        record: RecordSettings | None = None,
        name: str = "the input",
        overlong: Overlong = Overlong.REFUSE,
        start: int = 0,
    ) -> Iterator[LineRequest]:
        interventions = [each for own in plan.nested() for each in own.interventions]

        def request(index: int, line: str | Sentence) -> LineRequest:
            if isinstance(line, Sentence):
                sentence = line
            elif self._engine.sources.steps:
                sentence = Sentence(index, name, split_inline(line)[1].split(), line=line)
            else:
                sentence = self._engine.sources.from_line(line, index, name, overlong)
            aims = plan.aims(sentence)
            with located(sentence.place):
                wishes.refuse_contradictions(aims)
            return LineRequest(sentence, aims, search, record, overlong=overlong, has_edits=bool(interventions))

        return itertools.starmap(request, enumerate(lines, start))

    def split(self, line: LineRequest) -> list[tuple[Part, Request]]:
        """Each sentence with its first request: a plain one, unless the line is an experiment. Bad input is refused."""
        # A patch lines up with its donor, which is a whole line.
        parts = self._splitter.parts(line.sentence, line.overlong, line.is_patched) if line.sentence.words else []
        aims = line.aims if line.why_experiment else {}
        return [(part, Request(part.sentence, wishes.aims_in(part, aims), line.search, line.record)) for part in parts]

    def run(self, lines: Iterable[LineRequest], is_recorded: bool = False) -> Iterator[LineResult]:
        """In order and in flat memory. The engine works ahead on first translations while a window is judged."""
        ahead, behind = itertools.tee((line, self.split(line)) for line in lines)
        firsts = self._engine.run(request for _, parts in ahead for _, request in parts)
        for window in windows(behind, *[_RECORDED_WINDOW] * 2 if is_recorded else (_FIRST_WINDOW, _WINDOW)):
            by_line = [[self._trial(line, *each, next(firsts)) for each in parts] for line, parts in window]
            trials = [trial for own in by_line for trial in own if trial.may_be_retried]
            self._retry_plain(trials)
            editing.choose_wishes(trials, self._languages)
            editing.edit(trials, self._attempter)
            record_returned_texts([trial.chosen for trial in trials], self._engine, self._read_target)
            yield from (self._joined(line, own) for (line, _), own in zip(window, by_line, strict=True))

    def _trial(self, line: LineRequest, part: Part, request: Request, result: Result) -> Trial:
        why = line.why_experiment
        attempts = self._attempter.read(part, request, result)
        first = next(attempts)
        if first.faults and not why:
            first = next((each for each in attempts if not each.faults), first)
        return Trial(line, first, why_unchecked=why, is_experiment=bool(why))

    def _retry_plain(self, trials: Sequence[Trial]) -> None:
        """With a beam, then after each lead, and then with a search that favours long translations and known words."""
        for lead, options in (("", {}), *((lead, {}) for lead in LEADS), ("", {"lenpen": 2.0, "unkpen": 10.0})):
            asked = {}
            for trial in trials:
                if trial.first.faults or (lead and trial.first.is_doubtful):
                    part = self._splitter.led(trial.part, lead) if lead else trial.part
                    search = trial.wider(**options) if trial.first.faults else trial.line.search
                    if part is not None and (lead or search != trial.line.search):
                        asked[trial] = part, Request(part.sentence, {}, search, trial.line.record)
            for trial, attempts in zip(asked, self._attempter.run(list(asked.values())), strict=True):
                trial.consider_plain(list(attempts))

    def _joined(self, line: LineRequest, trials: Sequence[Trial]) -> LineResult:
        sentences = [line.sentence, *(trial.part.sentence for trial in trials)]
        if skipped := next((each.skipped for each in sentences if each.skipped), None):
            verdict = Verdict(
                " ".join(line.sentence.words), "", FAILED, [skipped.removeprefix(f"{line.sentence.place}: ")]
            )
            return LineResult(replace(line.sentence, skipped=skipped, align=list), sentences=[verdict])
        results, verdicts = [trial.chosen.result for trial in trials], [trial.verdict() for trial in trials]
        parts, space = [trial.part for trial in trials], "" if self._languages[1] in ("zh", "ja") else " "

        def joined(texts: Iterable[str | None]) -> str:
            spaced = ((part.tabs or space) + text for part, text in zip(parts, texts, strict=True) if text)
            return "".join(spaced).lstrip(" ")

        pieces, ids = ([each for part in parts for each in getattr(part.sentence, name)] for name in ("pieces", "ids"))
        plains = [each.plain for each in verdicts]
        return LineResult(
            replace(line.sentence, pieces=pieces, ids=ids, align=list),
            recording=joined_recording(line, [trial.chosen for trial in trials]),
            cut_off=next(filter(None, (trial.chosen.cut_off for trial in trials)), None),
            overflowed=any(result.overflowed for result in results),
            text=joined(each.text for each in verdicts),
            sentences=verdicts,
            plain=None if None in plains else joined(plains),
        )
