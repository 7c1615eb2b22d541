"""Two edits together, on sentences that both concern, against each alone."""

from __future__ import annotations

import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from fairseq_neuron_steer.language.checks import attributes, judge
from fairseq_neuron_steer.language.checks.attributes import RULES
from fairseq_neuron_steer.language.checks.case import Wish
from fairseq_neuron_steer.language.pipelines import parse
from fairseq_neuron_steer.translator import Translator

_PEOPLE = [
    "banker",
    "inspector",
    "painter",
    "neighbour",
    "lawyer",
    "mechanic",
    "pupil",
    "tenant",
    "author",
    "director",
    "farmer",
    "scientist",
]
_TAKEN_FOR_WOMEN = ["nurse", "secretary", "housekeeper", "librarian"]
_VERBS = ["check", "clean", "copy", "deliver", "open", "order", "photograph", "repair", "return", "use"]
_THINGS = ["letter", "car", "computer", "bicycle", "suitcase", "camera", "table", "parcel"]
_SENTENCES = 60


def rates(model: Translator, files: Mapping[str, Path]) -> Iterator[tuple[str, str, float, float]]:
    """An edit, the one beside it, and the first one's rate alone and together."""
    for both in itertools.combinations([name for name in files if name in RULES], 2):
        if RULES[both[0]].family == RULES[both[1]].family:
            continue
        chance = random.Random(0)
        sentences = [_sentence(both, chance) for _ in range(_SENTENCES)]
        lines = [line for line, _, _ in sentences]
        plain, together = (_translated(model, lines, [files[name] for name in names]) for names in ((), both))
        for name, other in (both, both[::-1]):
            wishes = [_wish(name, *sentence) for sentence in sentences]
            cases = judge.cases([(*texts, [wish]) for *texts, wish in zip(lines, plain, wishes, strict=True)], "de")
            alone, beside = (
                sum(map(attributes.holds, cases, wishes, parse(texts, "de"))) / len(lines)
                for texts in (_translated(model, lines, [files[name]]), together)
            )
            yield name, other, alone, beside


def _translated(model: Translator, lines: Sequence[str], files: Sequence[Path]) -> list[str]:
    return model.steered(*files).translate(lines, beam=1, raw=True)


def _sentence(names: Sequence[str], chance: random.Random) -> tuple[str, str, str]:
    """One with none of these attributes; its person, and its subject."""
    person = chance.choice(_TAKEN_FOR_WOMEN if "masculine" in names else _PEOPLE)
    verb, thing = chance.choice(_VERBS), chance.choice(_THINGS)
    stem = verb[:-1] + "ie" if verb.endswith("y") else verb
    participle, is_past, is_plural = f"{stem.removesuffix('e')}ed", "present" in names, "singular" in names
    owner = "your" if {"informal", "formal"} & set(names) else "the"
    if "passive2active" in names:
        auxiliary = (("is", "are"), ("was", "were"))[is_past][is_plural]
        thing += "s" * is_plural
        return f"{owner.title()} {thing} {auxiliary} {participle} by the {person}.", person, thing
    person = (person[:-1] + "ies" if person.endswith("y") else f"{person}s") if is_plural else person
    return (
        f"The {person} {participle if is_past else verb if is_plural else f'{stem}s'} {owner} {thing}.",
        person,
        person,
    )


def _wish(name: str, line: str, person: str, subject: str) -> Wish:
    """Another voice has another subject, so gender and number are looked for at their own noun."""
    word = {"gender": person, "number": subject}.get(RULES[name].family)
    return Wish(name, (range(line.index(word), line.index(word) + len(word)),) if word else ())
