"""Translating lines sentence by sentence, and trying again where a check fails."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from torch import Tensor

from fairseq_neuron_steer.checking import wishes
from fairseq_neuron_steer.checking.attempts import Attempt, Trial
from fairseq_neuron_steer.checking.results import FAILED, LineRequest, LineResult, Verdict, joined_recording
from fairseq_neuron_steer.checking.splitting import Part, Splitter
from fairseq_neuron_steer.checking.unknown import UNKNOWN, Completer
from fairseq_neuron_steer.edits.aiming import split_inline
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.files.errors import located
from fairseq_neuron_steer.language.checks import attributes, judge
from fairseq_neuron_steer.language.checks.attributes import RULES, Concern
from fairseq_neuron_steer.language.checks.fault import Fault
from fairseq_neuron_steer.language.checks.meaning import Meaning
from fairseq_neuron_steer.language.languages import plain_code
from fairseq_neuron_steer.text.batching import windows
from fairseq_neuron_steer.text.sentences import Overlong, Sentence

_RETRY_BEAM = 5
_STRENGTHS = (1.0, 1.3, 0.75, 1.7)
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
    ) -> None:
        self._engine, self._decode, can_write = engine, decode, lru_cache(8192)(can_write)
        self._languages = source, target = plain_code(languages[0]), plain_code(languages[1])
        # A model from a language into itself, such as a summariser, needs the whole line and may leave things out.
        self._meaning = Meaning(source, target) if source != target else None
        self._splitter = Splitter(engine.sources, source if self._meaning else None, can_write)
        self._complete = Completer(target, can_write)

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
        wishes.refuse_other_language(interventions, self._languages[1])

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
        parts = self._splitter.parts(line.sentence, line.overlong) if line.sentence.words else []
        aims = line.aims if wishes.why_experiment(line.aims) else {}
        return [(part, Request(part.sentence, wishes.aims_in(part, aims), line.search, line.record)) for part in parts]

    def run(self, lines: Iterable[LineRequest], is_recorded: bool = False) -> Iterator[LineResult]:
        """In order and in flat memory. The engine works ahead on first translations while a window is judged."""
        ahead, behind = itertools.tee((line, self.split(line)) for line in lines)
        firsts = self._engine.run(request for _, parts in ahead for _, request in parts)
        for window in windows(behind, *[_RECORDED_WINDOW] * 2 if is_recorded else (_FIRST_WINDOW, _WINDOW)):
            by_line = [[self._trial(line, *each, next(firsts)) for each in parts] for line, parts in window]
            trials = [trial for own in by_line for trial in own if not trial.is_experiment]
            self._retry_plain(trials)
            self._choose_wishes(trials)
            self._edit(trials)
            yield from (self._joined(line, own) for (line, _), own in zip(window, by_line, strict=True))

    def _trial(self, line: LineRequest, part: Part, request: Request, result: Result) -> Trial:
        why = wishes.why_experiment(line.aims)
        attempts = self._attempts(part, request, result)
        first = next(attempts)
        if first.faults and not why:
            first = next((each for each in attempts if not each.faults), first)
        return Trial(line, part, first, why_unchecked=why, is_experiment=bool(why))

    def _attempts(self, part: Part, request: Request, result: Result) -> Iterator[Attempt]:
        """Best first, each with the faults that its source shows."""
        protected = part.protected
        source = protected.readable(protected.text)
        if not protected.has_words:
            yield Attempt(request, result, 0, protected.text, source, list(protected.source_faults()))
            return
        for rank, hypothesis in enumerate(result.hypotheses):
            text = protected.mended(self._complete(self._decode(hypothesis["tokens"]), protected.text))
            readable, faults = protected.readable(text), [*protected.source_faults(), *protected.faults(text)]
            if UNKNOWN in text:
                faults.append(Fault("unknown", "the model cannot spell a word of the translation"))
            if result.cut_off is not None and len(hypothesis["tokens"]) > result.cut_off:
                faults.append(Fault("cut off", f"at {result.cut_off} tokens"))
            if self._meaning:
                faults += self._meaning.against_source(source, readable)
            yield Attempt(request, result, rank, text, readable, faults)

    def _retry_plain(self, trials: Sequence[Trial]) -> None:
        """With a beam, and then with one that favours long translations and known words."""
        for options in ({}, {"lenpen": 2.0, "unkpen": 10.0}):
            asked = [
                (trial, trial.request(search))
                for trial in trials
                if trial.first.faults and trial.part.protected.has_words and trial.part.sentence.ids
                if (search := _wider(trial.line.search, options)) != trial.line.search
            ]
            for trial, attempts in self._tried(asked):
                trial.first = min([trial.first, *attempts], key=lambda each: len(each.faults))

    def _tried(self, asked: Sequence[tuple[Trial, Request]]) -> Iterator[tuple[Trial, Iterator[Attempt]]]:
        results = self._engine.run(request for _, request in asked) if asked else ()
        for (trial, request), result in zip(asked, results, strict=True):
            yield trial, self._attempts(trial.part, request, result)

    def _choose_wishes(self, trials: Sequence[Trial]) -> None:
        """Keep the edits that concern each sentence."""
        parsed = []
        for trial in (each for each in trials if each.part.protected.has_words and each.part.sentence.ids):
            own = wishes.wishes_in(trial.part, wishes.aims_in(trial.part, trial.line.aims))
            if self._languages == (judge.SOURCE_LANG, judge.TARGET_LANG):
                own = {
                    w: aims
                    for w, aims in own.items()
                    if RULES[w.attribute].may_concern(trial.source, trial.first.readable)
                }
            trial.wishes, trial.needed = own, list(own)
            trial.why_unchecked = judge.why_unable(list(own), *self._languages) if own else None
            if own and not trial.why_unchecked:
                parsed.append(trial)
        cases = judge.cases([(trial.source, trial.first.readable, list(trial.wishes)) for trial in parsed])
        for trial, case in zip(parsed, cases, strict=True):
            concerns = {wish: attributes.concern(case, wish) for wish in trial.wishes}
            trial.wishes = {wish: aims for wish, aims in trial.wishes.items() if concerns[wish] is not Concern.NO}
            trial.case, trial.needed = case, [wish for wish in concerns if concerns[wish] is Concern.YES]

    def _edit(self, trials: Sequence[Trial]) -> None:
        """As asked first, and then with a beam at one strength after another."""
        self._judge([(trial, trial.request(trial.line.search, 1.0)) for trial in trials if trial.wishes])
        for strength in _STRENGTHS:
            failing = [trial for trial in trials if trial.needed and trial.chosen is trial.first]
            wider = [(trial, _wider(trial.line.search, {})) for trial in failing]
            self._judge(
                [(t, t.request(search, strength)) for t, search in wider if (search, strength) != (t.line.search, 1)]
            )

    def _judge(self, asked: Sequence[tuple[Trial, Request]]) -> None:
        """Most best hypotheses pass, so the others are looked at only where those do not."""
        waiting = list(self._tried(asked))
        for most in (1, None):
            fresh = [
                (trial, attempt)
                for trial, attempts in waiting
                if trial.chosen is trial.first
                for attempt in itertools.islice(attempts, most)
                if attempt.text not in trial.seen and not trial.seen.add(attempt.text)  # type: ignore[func-returns-value]
            ]
            if self._meaning:
                for trial, attempt in fresh:
                    attempt.faults += self._meaning.against_plain(trial.source, trial.first.readable, attempt.readable)
            parsed = [(trial, trial.case, attempt) for trial, attempt in fresh if trial.case and not attempt.faults]
            edits = [(case, list(t.wishes), t.needed or t.wishes, attempt.readable) for t, case, attempt in parsed]
            for (_, _, attempt), faults in zip(parsed, judge.faults(edits), strict=True):
                attempt.faults += faults
            for trial, attempt in fresh:
                # A failure is explained by the first attempt, which is what --raw would show.
                if trial.edited is None or (trial.edited.faults and not attempt.faults):
                    trial.edited = attempt

    def _joined(self, line: LineRequest, trials: Sequence[Trial]) -> LineResult:
        sentences = [line.sentence, *(trial.part.sentence for trial in trials)]
        if skipped := next((each.skipped for each in sentences if each.skipped), None):
            verdict = Verdict(
                " ".join(line.sentence.words), "", FAILED, [skipped.removeprefix(f"{line.sentence.place}: ")]
            )
            return LineResult(replace(line.sentence, skipped=skipped, align=list), sentences=[verdict])
        results, verdicts = [trial.chosen.result for trial in trials], [trial.verdict() for trial in trials]
        between = "" if self._languages[1] in ("zh", "ja") else " "
        parts = [trial.part for trial in trials]
        pieces, ids = ([each for part in parts for each in getattr(part.sentence, name)] for name in ("pieces", "ids"))
        plains = [each.plain for each in verdicts]
        return LineResult(
            replace(line.sentence, pieces=pieces, ids=ids, align=list),
            recording=joined_recording(line, parts, [result.recording for result in results]),
            cut_off=next(
                (t.chosen.result.cut_off for t in trials if any(f.kind == "cut off" for f in t.chosen.faults)), None
            ),
            overflowed=any(result.overflowed for result in results),
            text=between.join(filter(None, (each.text for each in verdicts))),
            sentences=verdicts,
            plain=None if None in plains else between.join(filter(None, plains)),
        )


def _wider(search: Search | None, options: dict[str, float]) -> Search:
    """A multiple of the beam that was asked for, which suits its other options too."""
    assert search is not None
    beam = math.ceil(_RETRY_BEAM / search.beam) * search.beam
    return replace(search, beam=beam, options=tuple((dict(search.options) | options).items()))
