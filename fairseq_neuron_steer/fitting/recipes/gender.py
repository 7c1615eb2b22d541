"""The recipe for `feminine` and `masculine`.

English cannot show the attribute: asked for "the female teacher", a model writes "die weibliche Lehrerin". So each
wanted translation is the model's own, with the person's noun phrase changed by rule.
"""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.recipes.gender_sentences import Writer, frames
from fairseq_neuron_steer.fitting.recipes.recipe import Material, Recipe, Translate
from fairseq_neuron_steer.fitting.sampling import some
from fairseq_neuron_steer.language.checks.fault import UNKNOWN
from fairseq_neuron_steer.language.checks.grammar import grammar_of
from fairseq_neuron_steer.language.languages import languages
from fairseq_neuron_steer.language.pipelines import parse
from fairseq_neuron_steer.language.rewriting.counterparts import counterparts, question_about
from fairseq_neuron_steer.language.rewriting.english_people import Person, persons
from fairseq_neuron_steer.language.rewriting.genders import OTHER

if TYPE_CHECKING:
    from spacy.tokens import Doc

_MOST_READ, _MOST_WORDS = 15_000, 32
_MOST_NEUTRAL, _NEUTRAL_WITH_PEOPLE = 3000, 700
# The most pairs of each kind. About a third are lost in rewriting.
_REAL, _SWAPPED, _PUT_IN, _FRAMED = 700, 700, 900, 900
# Few translations have a woman to change, so `masculine` loses far more.
_AIMED = {"feminine": 2000, "masculine": 3200}
_AIMED_SHARE_OF_TEXT = 0.15
# Frames for each sentence of the text that gave a pair, so that they do not swamp a short text.
_FRAMES_PER_SENTENCE = 4


def material(sentences: Sequence[str], attribute: str, chance: random.Random) -> Material:
    writer = Writer(attribute, chance)
    docs = list(
        parse(some((line for line in sentences if 2 < len(line.split()) <= 2 * _MOST_WORDS), _MOST_READ, chance), "en")
    )
    people = {doc: persons(doc) for doc in docs}
    short = [doc for doc in docs if len(doc.text.split()) <= _MOST_WORDS]
    real = [doc for doc in short if _concerned(people[doc], attribute)]
    swapped = [writer.with_other_nouns(doc, _concerned(people[doc], attribute)) for doc in real for _ in range(2)]
    put_in = [line for doc in short if not people[doc] for line in writer.in_place_of_names(doc)]
    usable = len(real) + len(put_in)
    lines = [
        *some((doc.text for doc in real), _REAL, chance),
        *some(swapped, _SWAPPED, chance),
        *some(put_in, _PUT_IN, chance),
    ]
    pairs = list(_pairs(lines, attribute, _AIMED_SHARE_OF_TEXT, chance))
    pairs += _framed(writer, attribute, min(1.0, usable * _FRAMES_PER_SENTENCE / (_FRAMED + _AIMED[attribute])), chance)
    return Material(some(pairs, len(pairs), chance), _neutral(people, writer, attribute, chance), usable)


def _concerned(people: Sequence[Person], attribute: str) -> list[Person]:
    """Whom an edit that is not aimed must reach. Nobody, if a pronoun may give someone's gender."""
    if any(person.gender == "unsure" for person in people):
        return []
    return [person for person in people if person.gender in ("open", attribute)]


def _pairs(lines: Sequence[str], attribute: str, aimed_share: float, chance: random.Random) -> Iterator[Pair]:
    for line, doc in zip(lines, parse(lines, "en"), strict=True):
        people = persons(doc)
        free = [person for person in people if person.gender in ("open", "unsure", attribute) and person.stands_alone]
        if free and chance.random() < aimed_share:
            yield Pair(line, words=frozenset([chance.choice(free).word]))
        elif _concerned(people, attribute):
            yield Pair(line)


def _framed(writer: Writer, attribute: str, share: float, chance: random.Random) -> Iterator[Pair]:
    plain = [frame for frame in frames() if not re.search(r"\{h", frame)]
    several = [frame for frame in frames() if len(re.findall(r"\{(?:one|a|many)\}|[Ss]omeone", frame)) > 1]
    chosen = chance.choices(plain, k=round(_FRAMED * share))
    chosen = [writer.with_a_name(frame) if frame in several and chance.random() < 0.5 else frame for frame in chosen]
    yield from _pairs([writer.filled(frame, "open") for frame in chosen], attribute, 0.0, chance)
    # A model makes everyone a woman near "she", and a man otherwise, so these give the most to change.
    pronouns = [attribute, OTHER[attribute], "open"]
    weights = (6, 1, 3) if attribute == "feminine" else (3, 6, 1)
    chosen = chance.choices(several, k=round(_AIMED[attribute] * share))
    lines = [writer.filled(frame, *chance.choices(pronouns, weights)) for frame in chosen]
    yield from _pairs(lines, attribute, 1.0, chance)


def _neutral(people: dict[Doc, list[Person]], writer: Writer, attribute: str, chance: random.Random) -> list[str]:
    left = [doc for doc in people if all(person.gender not in ("open", "unsure", attribute) for person in people[doc])]
    # Lines that look like those to be edited teach the most.
    settled = {doc: [person for person in people[doc] if not person.has_one_gender] for doc in left}
    with_people = some((doc for doc in left if settled[doc]), _NEUTRAL_WITH_PEOPLE, chance)
    swapped = (writer.with_other_nouns(doc, settled[doc]) for doc in with_people[: _NEUTRAL_WITH_PEOPLE // 2])
    lines = [*(doc.text for doc in with_people), *swapped, *map(writer.without_open_gender, frames() * 2)]
    # A long line shows more kinds of word that must be left alone.
    others = sorted(left, key=lambda doc: -min(len(doc), _MOST_WORDS) * chance.random())
    lines = list(dict.fromkeys([*lines, *(doc.text for doc in others)]))[:_MOST_NEUTRAL]
    return some(lines, len(lines), chance)


def names_open_person(doc: Doc) -> bool:
    """Whether an English line may name someone whose gender it leaves open."""
    return any(person.gender in ("open", "unsure") for person in persons(doc))


def rewrite(pairs: Sequence[Pair], attribute: str, translate: Translate, target_lang: str) -> list[str | None]:
    known = {code: language.gender_rules for code, language in languages().items() if language.gender_rules}
    rules, grammar = known.get(target_lang), grammar_of(target_lang)
    if rules is None or grammar is None:
        raise UserError(
            f"--attribute {attribute} has no rules for translations into '{target_lang}', only for "
            f"{' and '.join(known)}; give --pairs with the wanted translations"
        )
    sources = [pair.source for pair in pairs]
    plain, people = translate(sources), [persons(doc) for doc in parse(sources, "en")]
    questions = list(dict.fromkeys(question_about(person) for each in people for person in each))
    answers = dict(zip(questions, translate(questions), strict=True))
    # A model may lack a rare capital, as t5-small does "Ä".
    written = set("".join([*plain, *answers.values()]))
    wanted: list[str | None] = []
    for pair, everyone, doc in zip(pairs, people, parse(plain, target_lang), strict=True):
        chosen = [p for p in everyone if p.word in pair.words] if pair.words else _concerned(everyone, attribute)
        candidates = rules.people(doc)
        found = counterparts(
            everyone, [answers[question_about(person)] for person in everyone], doc, candidates, grammar
        )
        # Some nouns, such as "Mitglied", serve for anyone.
        nouns = {found[p]: p.is_plural for p in chosen if p in found and found[p] in candidates}
        is_sure = nouns and all(person in found for person in chosen) and UNKNOWN not in doc.text
        line = rules.regender(doc, nouns, attribute, pair.source) if is_sure else None
        can_write = line and all(letter.isascii() or letter.islower() for letter in set(line) - written)
        wanted.append(line if can_write else None)
    return _with_few_unchanged(wanted, plain)


def _with_few_unchanged(wanted: Sequence[str | None], plain: Sequence[str]) -> list[str | None]:
    """Most people are men already in a plain translation, and such pairs would crowd out those that teach."""
    unchanged = [index for index, line in enumerate(wanted) if line == plain[index]]
    changed = sum(line is not None for line in wanted) - len(unchanged)
    surplus = set(unchanged) - set(some(unchanged, 1 + changed, random.Random(0)))
    return [None if index in surplus else line for index, line in enumerate(wanted)]


RECIPE = Recipe(material, rewrite)
