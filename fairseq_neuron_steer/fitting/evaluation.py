"""What an edit does to sentences that it was not fitted on, by the checks of checked translation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fairseq_neuron_steer.edits.steering import Steering
from fairseq_neuron_steer.fitting.frozen_model import greedy
from fairseq_neuron_steer.language.checks import attributes, judge
from fairseq_neuron_steer.language.checks.case import Wish
from fairseq_neuron_steer.language.checks.meaning import Meaning
from fairseq_neuron_steer.language.languages import short_code
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Translator

# These are counted even where none is found.
MEANING_CHECKS = ("negation", "number", "name", "dropped", "added", "repeated", "untranslated", "word", "question")


@dataclass
class Outcome:
    """`concerned` is None where no detector can tell. `faults` are the kinds of check that the line fails."""

    source: str
    plain: str
    edited: str
    faults: set[str]
    concerned: bool | None = None

    @property
    def is_changed(self) -> bool:
        return self.edited != self.plain


def outcomes(model: Translator, steering: Steering, sentences: Sequence[Sentence]) -> list[Outcome]:
    """Greedy and raw: it is the edit that is measured."""
    langs = short_code(model.source_lang), short_code(model.target_lang)
    meaning, found = Meaning(*langs), []
    for sentence, plain, edited in zip(
        sentences, greedy(model, sentences), greedy(model.steered(steering), sentences), strict=True
    ):
        source = " ".join(sentence.words)
        faults = meaning.against_plain(source, plain.text, edited.text) if edited.text != plain.text else ()
        found.append(Outcome(source, plain.text, edited.text, {fault.kind for fault in faults}))
    if steering.attribute and not judge.why_unable([wish := Wish(steering.attribute)], *langs):
        _judge(found, wish, langs[1])
    return found


def _judge(found: Sequence[Outcome], wish: Wish, lang: str) -> None:
    cases = judge.cases([(each.source, each.plain, [wish]) for each in found], lang)
    concerned = []
    for each, case in zip(found, cases, strict=True):
        each.concerned = attributes.concerns(case, wish)
        concerned += [(each, case)] * each.concerned
    verdicts = judge.faults([(case, [wish], each.edited) for each, case in concerned])
    for (each, _), faults in zip(concerned, verdicts, strict=True):
        each.faults |= {fault.kind for fault in faults}


def counted(found: Sequence[Outcome]) -> dict[str, Any]:
    """For a steering file's notes, which hold none of the text."""
    concerned, others = ([each for each in found if each.concerned is value] for value in (True, False))
    kinds = Counter(kind for each in found if each.is_changed for kind in sorted(each.faults - {"attribute"}))
    counts = {
        "sentences": len(found),
        "changed": sum(each.is_changed for each in found),
        "faults": dict.fromkeys(MEANING_CHECKS, 0) | kinds,
    }
    if not concerned and not others:
        return counts
    return counts | {
        "concerned": len(concerned),
        "reached": sum("attribute" not in each.faults for each in concerned),
        "passed": sum(not each.faults for each in concerned),
        "unconcerned": len(others),
        "unconcerned_changed": sum(each.is_changed for each in others),
    }
