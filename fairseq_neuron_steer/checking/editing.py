"""Applying edits to the sentences that they concern, until an attempt passes every check."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fairseq_neuron_steer.checking import wishes
from fairseq_neuron_steer.checking.attempts import Attempt, Attempter
from fairseq_neuron_steer.checking.trials import Trial
from fairseq_neuron_steer.engine.requests import Request, Search
from fairseq_neuron_steer.language.checks import attributes, judge
from fairseq_neuron_steer.language.checks.attributes import RULES
from fairseq_neuron_steer.language.checks.readdressing import goes_the_same_way, readdressed
from fairseq_neuron_steer.language.checks.rewording import Rewording

_STRENGTHS = (1.0, 1.3, 0.75, 1.7)
_ADDRESS_FAULTS = ("attribute", "address", "agreement")


def choose_wishes(trials: Sequence[Trial], languages: tuple[str, str]) -> None:
    """Keep the edits that concern each sentence."""
    parsed = []
    for trial in trials:
        own = wishes.wishes_in(trial.part, wishes.aims_in(trial.part, trial.line.aims))
        own = {
            w: aims for w, aims in own.items() if judge.may_concern(w, trial.source, trial.first.readable, *languages)
        }
        trial.wishes, trial.why_unchecked = own, judge.why_unable(list(own), *languages) if own else None
        if own and not trial.why_unchecked:
            parsed.append(trial)
    cases = judge.cases([(trial.source, trial.first.readable, list(trial.wishes)) for trial in parsed], languages[1])
    for trial, case in zip(parsed, cases, strict=True):
        trial.wishes = {wish: aims for wish, aims in trial.wishes.items() if attributes.concerns(case, wish)}
        families = {RULES[wish.attribute].family for wish in trial.wishes}
        trial.case, trial.rewording = case, Rewording(trial.first.text, families, case.grammar.wording)
        trial.readdressed = readdressed(case, trial.first.text, list(trial.wishes))


def edit(trials: Sequence[Trial], attempter: Attempter) -> None:
    """As asked first, and then with a beam at one strength after another. A reworded sentence gets one more try."""
    trials = [trial for trial in trials if trial.wishes]
    _judge([(trial, _request(trial, trial.line.search, 1.0)) for trial in trials], attempter)
    for strength in _STRENGTHS:
        wanting = (t for t in trials if t.chosen is t.first or (strength == 1 and t.chosen.reworded > 1))
        untried = (trial for trial in wanting if (trial.wider(), strength) != (trial.line.search, 1))
        _judge([(trial, _request(trial, trial.wider(), strength)) for trial in untried], attempter)


def _request(trial: Trial, search: Search | None, strength: float) -> Request:
    aims = {each: replace(aim, strength=strength) for own in trial.wishes.values() for each, aim in own.items()}
    return Request(trial.part.sentence, aims, search, trial.line.record)


def _judge(asked: Sequence[tuple[Trial, Request]], attempter: Attempter) -> None:
    """Parsing is dear and the most promising attempt mostly passes, so the others wait for its verdict."""
    found = attempter.run([(trial.part, request) for trial, request in asked])
    waiting = [(trial, _promising(trial, own, attempter)) for (trial, _), own in zip(asked, found, strict=True)]
    for turn in (slice(1), slice(1, 3), slice(3, None)):
        fresh = [
            (trial, attempt)
            for trial, attempts in waiting
            for attempt in attempts[turn]
            if trial.chosen is trial.first or attempt.reworded < trial.chosen.reworded
        ]
        parsed = [(trial, trial.case, attempt) for trial, attempt in fresh if trial.case and not attempt.faults]
        edits = [(case, list(trial.wishes), attempt.readable) for trial, case, attempt in parsed]
        for (trial, _, attempt), faults in zip(parsed, judge.faults(edits), strict=True):
            # Where no word but the address has changed, any other finding is a slip of the parser.
            is_exact = trial.rewording and trial.rewording.is_only_address and not attempt.reworded
            attempt.faults += [fault for fault in faults if not is_exact or fault.kind in _ADDRESS_FAULTS]
        for trial, attempt in fresh:
            trial.consider_edited(attempt)


def _promising(trial: Trial, attempts: Iterable[Attempt], attempter: Attempter) -> list[Attempt]:
    """The new attempts, each also with its needless changes undone, after the checks that need no parser."""
    found = []
    for attempt in attempts:
        is_begun = (
            trial.case
            and trial.readdressed
            and goes_the_same_way(trial.case, attempt.text, trial.first.text, trial.readdressed)
        )
        exact = trial.readdressed if is_begun else None
        undone = exact or (trial.rewording and trial.rewording.undone(attempt.text))
        for text in (attempt.text, undone or attempt.text):
            if text in trial.seen:
                continue
            trial.seen.add(text)
            found.append(own := attempt if text == attempt.text else attempter.with_text(attempt, text))
            own.is_rewritten = text != attempt.text
            if attempter.meaning:
                own.faults += attempter.meaning.against_plain(trial.source, trial.first.readable, own.readable)
            if trial.rewording and text != exact:
                lost, added = trial.rewording.words(text)
                own.reworded = len(lost) + len(added)
                own.faults += trial.rewording.faults(lost, added)
    # A failure is better explained by an attempt that the edit has changed.
    return sorted(found, key=lambda each: (each.text == trial.first.text, bool(each.faults), each.reworded))
