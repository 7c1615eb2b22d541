"""The training data of each ready steering file: public English, rewritten by rule. No dev file is read."""

from __future__ import annotations

import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.tables import read_columns
from fairseq_neuron_steer.fitting.settings import Pair
from fairseq_neuron_steer.language.detectors import detect
from fairseq_neuron_steer.language.paraphrase import Paraphrase, paraphrase
from fairseq_neuron_steer.language.paraphrase.lexicon import noun_kind
from fairseq_neuron_steer.translator import Translator

Item = TypeVar("Item")

SECOND_PERSON = re.compile(r"\b(you|your|yours|yourself|yourselves|please|u)\b", re.IGNORECASE)
OPPOSITE = {"past": "present", "present": "past", "singular": "plural", "plural": "singular"}
_AGENT = re.compile(r"\bby\b")


@dataclass(frozen=True)
class Material:
    pairs: list[Pair]
    neutral: list[str]


def some(items: Iterable[Item], most: int) -> list[Item]:
    distinct = list(dict.fromkeys(items))
    random.Random(0).shuffle(distinct)
    return distinct[:most]


def commented(path: Path, label: str) -> list[str]:
    """The sentences that a CoNLL file spells out in its comments."""
    return [line.removeprefix(label).strip() for line in read_lines(path) if line.startswith(label)]


@cache
def rewritten(lines: tuple[str, ...], to: str) -> list[Paraphrase]:
    return list(paraphrase(lines, to))


def converted(lines: Sequence[str], to: str) -> list[tuple[str, str]]:
    return [(each.sentence, each.paraphrase) for each in rewritten(tuple(lines), to) if each.paraphrase]


def skipped(lines: Sequence[str], to: str, *reasons: str) -> list[str]:
    return [each.sentence for each in rewritten(tuple(lines), to) if each.skipped in reasons]


def labelled(lines: Sequence[str], lang: str, attribute: str, label: object = True) -> list[str]:
    return [line for line, own in zip(lines, detect(lines, lang, attribute)[attribute], strict=True) if own == label]


def names_a_person(line: str) -> bool:
    """Whether one person of open gender may be mentioned. A title before a name is not one."""
    words = re.findall(r"\b[A-Za-z]+\b(?! [A-Z])", line)
    opening = (word.removesuffix("s") for word in words[:3])
    return any(noun_kind(word.lower()) == "person" for word in (*words, *opening))


class Corpora:
    """`simple` is the Parallel Meaning Bank's training part. `prose` is news, web text and Wikipedia."""

    def __init__(self, data: Path, model: Translator) -> None:
        self.data, self._model, self._translations = data, model, {}
        self.meaning_bank = commented(data / "pmb_semtags/en.gold.train.conll", "# raw sent =")
        self.simple = some((line for line in self.meaning_bank if len(line.split()) > 2), 2500)
        table = data / "minimal_paraphrases/active_passive.train.tsv"
        self.actives, self.passives = read_columns(table, ["sentence", "paraphrase"])
        web = [line for part in ("dev", "test") for line in commented(data / f"ud/en_ewt-ud-{part}.conllu", "# text =")]
        web = [line for line in web if 5 <= len(line.split()) <= 35 and line[0].isupper() and line[-1] in '.?!"']
        wikipedia = [
            line
            for half, gender in enumerate(("feminine", "masculine"))
            for line in list(read_lines(data / f"mt_geneval/geneval-sentences-{gender}-dev.en_de.en"))[half::2]
        ]
        self.other_prose = [*web, *wikipedia]
        self.prose = [*self.actives, *self.other_prose]

    def translate(self, lines: Sequence[str]) -> list[str]:
        new = [line for line in dict.fromkeys(lines) if line not in self._translations]
        self._translations |= zip(new, self._model.translate(new, beam=1, raw=True), strict=True)
        return [self._translations[line] for line in lines]

    def verified(self, sides: Sequence[tuple[str, str]], attribute: str) -> list[Pair]:
        """The pairs whose second side the model does translate with the attribute."""
        translations = self.translate([wanted for _, wanted in sides])
        good = {text for text in labelled(translations, "de", attribute) if "<unk>" not in text}
        return [Pair(*both, text) for both, text in zip(sides, translations, strict=True) if text in good]

    def voices(self) -> list[tuple[str, str]]:
        """(active, passive)"""
        made = [*some(converted(self.simple, "passive"), 450), *some(converted(self.other_prose, "passive"), 450)]
        return [*zip(self.actives, self.passives, strict=True), *made]

    def to_active(self) -> Material:
        """The paper's pairs and a few simple ones. Neutral text with passives in it costs more than it gains."""
        sides = [*zip(self.actives, self.passives, strict=True), *some(converted(self.simple, "passive"), 200)]
        pairs = self.verified([(passive, active) for active, passive in sides], "active")
        return Material(
            pairs, labelled([*some(self.other_prose, 500), *some(self.simple, 200)], "en", "passive", False)
        )

    def to_active_sparsely(self) -> Material:
        pairs = self.verified([(passive, active) for active, passive in self.voices()], "active")
        # A passive that names no agent has no active form, so it is left alone too.
        with_agent = set(
            labelled([line for line in (*self.prose, *self.simple) if _AGENT.search(line)], "en", "passive")
        )
        agentless = skipped(self.other_prose, "passive", "already passive")
        lines = [*agentless, *some(self.other_prose, 1300), *some(self.simple, 500)]
        return Material(pairs, [line for line in dict.fromkeys(lines) if line not in with_agent])

    def to_passive(self) -> Material:
        reasons = ("already passive", "no subject with a direct object")
        lines = [
            *some(skipped(self.other_prose, "passive", *reasons), 1200),
            *skipped(self.simple, "passive", *reasons),
        ]
        return Material(self.verified(self.voices(), "passive"), lines[:1700])

    def to_form(self, name: str) -> Material:
        """A tense or a number. Sentences that have it already are neutral, and make more pairs when rewritten."""
        sides, neutral = [], []
        for lines, count in ((self.simple, 500), (self.prose, 450)):
            backwards = [(made, own) for own, made in converted(lines, OPPOSITE[name])]
            if name in ("past", "present"):
                # A sentence of mixed tenses does not come back the same, and is neither neutral nor a target.
                backwards = some(backwards, 3 * count)
                round_trips = set(converted([made for made, _ in backwards], name))
                backwards = [both for both in backwards if both in round_trips]
            # Nothing in "they" says whether he or she is meant.
            found = [*some(converted(lines, name), count), *(s for s in backwards if not s[0].startswith("They"))]
            sides += found[:count]
            already = [own for _, own in backwards] + skipped(lines, name, f"already {name}")
            if name == "plural":
                already += skipped(lines, name, "the subject is named")
            neutral += some(already, 2 * count)
        return Material(self.verified(sides, name), neutral)
