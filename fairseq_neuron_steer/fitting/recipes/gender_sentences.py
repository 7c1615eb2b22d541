"""English sentences about people of open gender: the text's own, variants of them, and packaged frames."""

from __future__ import annotations

import itertools
import random
import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.paraphrase.draft import Draft, capitalised
from fairseq_neuron_steer.language.paraphrase.words import indefinite_article, inflect
from fairseq_neuron_steer.language.rewriting.english_people import Person, common_people
from fairseq_neuron_steer.language.rewriting.genders import OTHER

if TYPE_CHECKING:
    from spacy.tokens import Doc

_SLOT = re.compile(r"\{(\w+)\}")
_PRONOUN_FORMS = {
    "feminine": {"he": "she", "him": "her", "his": "her"},
    "masculine": {"he": "he", "him": "him", "his": "his"},
    "open": {"he": "they", "him": "them", "his": "their"},
}
_BEFORE_ONE = ("the",) * 14 + ("a", "a", "my", "our", "this", "your", "the new", "the young", "a former")
_BEFORE_MANY = ("",) * 6 + ("the",) * 5 + ("some", "many", "two", "several", "our", "local", "other", "most")
_BEFORE_A = ("a",) * 5 + ("a good", "a new", "a young")
_SETTLED = ("the man", "the woman", "my father", "my mother", "the girl", "the boy", "Mr. Lee", "Mrs. Clark", "Anna")
_FIRST_NAMES = "Peter Mike David Luis Omar James Tom Karl Ivan Paul Daniel Ravi Mary Joan Sofia Aisha"
_LAST_NAMES = "Hall Weber Jones Reed Okafor Rossi Novak Tanaka Murphy Silva Khan Dubois Larsen Cohen Walsh Ortiz"
_NAMED = (
    "{title} {last}",
    "{title} {first} {last}",
    "{noun} {first} {last}",
    "former {noun} {first} {last}",
    "the {noun} {first} {last}",
    "Boston {noun} {first} {last}",
    "{first} {last}, {a},",
    "{first} {last}, the club's {noun},",
    "{first} {last}",
)
_THINGS = ("the company", "the computer", "the newspaper", "the government", "the bank", "the centre", "the server")
_SEVERAL_THINGS = ("the companies", "the newspapers", "the men", "the women", "the banks", "people", "the children")
# Models tend to take these for women, so `masculine` has most to learn from them.
_TAKEN_FOR_WOMEN = (
    "nurse secretary hairdresser librarian housekeeper cashier cleaner babysitter receptionist assistant caregiver "
    "educator dressmaker cousin teacher dancer beautician dietitian therapist typist florist stylist singer"
)


@cache
def frames() -> list[str]:
    lines = read_lines(Path(__file__).parents[1] / "data" / "gender_frames.en")
    return [line for line in lines if not line.startswith("#")]


class Writer:
    """Puts people into sentences, for an edit towards `gender`."""

    def __init__(self, gender: str, chance: random.Random) -> None:
        self._chance = chance
        self._nouns = [*common_people(), *_TAKEN_FOR_WOMEN.split() * (12 if gender == "masculine" else 0)]
        # Common nouns come up a few times as often as rare ones.
        weights = (2 ** zipf(inflect(noun.split()[-1], "NNS"), "en") / len(noun.split()) for noun in self._nouns)
        self._totals = list(itertools.accumulate(weights))

    def noun(self, is_plural: bool) -> str:
        *first, last = self._chance.choices(self._nouns, cum_weights=self._totals)[0].split()
        return " ".join([*first, inflect(last, "NNS") if is_plural else last])

    def phrase(self, slot: str) -> str:
        before = self._chance.choice({"one": _BEFORE_ONE, "many": _BEFORE_MANY, "a": _BEFORE_A}[slot])
        noun = self.noun(slot == "many")
        return f"{indefinite_article(noun) if before == 'a' else before} {noun}".strip()

    def filled(self, frame: str, pronoun: str) -> str:
        """`pronoun` is the gender of the frame's pronouns, or "open" for "they"."""
        forms = _PRONOUN_FORMS[pronoun]
        line = _SLOT.sub(lambda slot: forms.get(slot[1]) or self.phrase(slot[1]), frame)
        return capitalised(line.replace("they was", "they were"))

    def named(self) -> str:
        """Someone with a name, and mostly with a noun that must stay as it is."""
        first, last = (self._chance.choice(names.split()) for names in (_FIRST_NAMES, _LAST_NAMES))
        noun = self.noun(False)
        words = {"noun": noun, "title": noun.title(), "a": self.phrase("a"), "first": first, "last": last}
        return self._chance.choice(_NAMED).format(**words)

    def with_a_name(self, frame: str) -> str:
        """The frame with a name in the place of one of its people."""
        places = [slot.span() for slot in re.finditer(r"\{one\}(?!')", frame)]
        if not places:
            return frame
        start, end = self._chance.choice(places)
        return re.sub(r",(?=[,.?])", "", frame[:start] + self.named() + frame[end:])

    def without_open_gender(self, frame: str) -> str:
        choices = {"one": _SETTLED + _THINGS, "many": _SEVERAL_THINGS, "a": ("a man", "a woman", "a father")}
        forms = _PRONOUN_FORMS[self._chance.choice(list(OTHER))]
        frame = self.with_a_name(frame)
        return capitalised(_SLOT.sub(lambda slot: forms.get(slot[1]) or self._chance.choice(choices[slot[1]]), frame))

    def with_other_nouns(self, doc: Doc, people: Sequence[Person]) -> str:
        draft = Draft(doc)
        for person in people:
            start = min([person.noun.i, *(w.left_edge.i for w in person.noun.lefts if w.dep_ == "compound")])
            noun = self.noun(person.is_plural)
            draft.replace(
                start,
                person.noun.i + 1,
                noun.title() if person.noun.is_title and start else noun if start else capitalised(noun),
            )
            if start and doc[start - 1].lower_ in ("a", "an"):
                draft.respell(doc[start - 1], indefinite_article(noun))
        return draft.text()

    def in_place_of_names(self, doc: Doc) -> Iterator[str]:
        """The sentence with people where it had pronouns or first names, if it had any."""
        draft = Draft(doc)
        for word in doc:
            is_name = word.tag_ == "NNP" and not list(word.children)
            is_name = is_name and word.dep_ in ("nsubj", "nsubjpass", "dative") and word.head.dep_ == "ROOT"
            is_first = not any(each.lower_ in ("he", "she", "they", "we") for each in doc[: word.i])
            if word.i + 1 < len(doc) and word.nbor().text[0] in "'’":
                continue
            if is_name or (word.lower_ in ("he", "she", "him") and is_first):
                phrase = self.phrase("one")
            elif word.lower_ in ("they", "we", "them") and is_first and not re.search(r"\b(our|us)\b", doc.text):
                phrase = self.phrase("many")
            else:
                continue
            draft[word] = phrase if word.i else capitalised(phrase)
        if draft.text() != doc.text:
            yield draft.text()
