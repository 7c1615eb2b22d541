"""Informal and formal. English cannot show them, so the model's own translations are changed by rule."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence

from fairseq_neuron_steer.checking.splitting import sentence_bounds
from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.packaged import packaged_lines
from fairseq_neuron_steer.fitting.recipes.recipe import Material, Recipe, Translate
from fairseq_neuron_steer.fitting.recipes.second_person import derived
from fairseq_neuron_steer.fitting.recipes.variants import in_lower_case
from fairseq_neuron_steer.fitting.sampling import some
from fairseq_neuron_steer.language.checks.case import SEVERAL, YOU
from fairseq_neuron_steer.language.checks.german_addressing import OTHERS
from fairseq_neuron_steer.language.checks.grammar import require_grammar
from fairseq_neuron_steer.language.pipelines import parse
from fairseq_neuron_steer.language.rewriting.english_address import Addressing, is_command

_MOST_PARSED, _MOST_OWN, _MOST_DERIVED, _MOST_NEUTRAL, _TURNS, _RUN_ONS = 4000, 1400, 700, 2000, 350, 450
# In words. Training costs by the token.
_LONGEST_OWN, _LONGEST_DERIVED, _LONGEST_PART = 40, 22, 16
_JOINS = (", ", ", ", " and ", ", and ", ", but ", " so ", ", so ", " because ", " you know ", ", you know, ", " like ")
# A model that is formal unasked turns familiar after these, and those are the lines that `formal` has to change.
_CASUAL = ("Hey,", "Dude,", "Yeah,", "yeah", "Oh man,", "Hi there,", "lol", "Wow,", "Lord,", "Cool,")
_CASUAL_LINES = {"informal": 150, "formal": 2000}


def material(sentences: Sequence[str], attribute: str, chance: random.Random) -> Material:
    """The text's own sentences that address someone, more made from its others, and the package's."""
    with_you = some((line for line in sentences if YOU.search(line) and _fits(line, _LONGEST_OWN)), _MOST_OWN, chance)
    others = some((line for line in sentences if not YOU.search(line)), _MOST_PARSED, chance)
    docs = list(parse(others, "en", lemmas=True))
    commands = {doc.text: doc for doc in docs if any(map(is_command, doc)) or "please" in doc.text.lower()}
    nobody = [doc for doc in docs if doc.text not in commands]
    own = [*with_you, *some((line for line in commands if _fits(line, _LONGEST_DERIVED)), _MOST_OWN // 5, chance)]
    origins = {line: doc.text for doc in nobody if _fits(doc.text, _LONGEST_DERIVED) for line in derived(doc, chance)}
    made = some(origins, _MOST_DERIVED + _MOST_OWN - len(with_you), chance)
    packaged = [line for name in ("second_person.en", "familiar.en") for line in packaged_lines(name)]

    parts = [line for line in (*own, *packaged, *made[:300]) if _fits(line, _LONGEST_PART)]
    fillers = [doc.text for doc in nobody if _fits(doc.text, _LONGEST_PART)] or parts
    turns = [_turn(_several(parts, fillers, chance)) for _ in range(_TURNS)]
    # A model often drops these, and the edit must reach the sentence after them either way.
    reactions = packaged_lines("reactions.en")
    turns += [_turn([*chance.sample(reactions, chance.choice((1, 1, 2))), chance.choice(parts)]) for _ in range(_TURNS)]
    turns += [_run_on(_several(parts, fillers, chance), chance) for _ in range(_RUN_ONS)]
    casual = [_casual(line, chance) for line in chance.choices([*parts, *turns[:100]], k=_CASUAL_LINES[attribute])]
    # For several people, informal German has a third form, and informal French has "vous".
    lines = [*own, *made, *packaged, *turns, *casual]
    lines = some((line for line in lines if attribute == "formal" or not SEVERAL.search(line)), len(lines), chance)
    usable = len(own) + len(set(origins.values()))
    return Material([Pair(line) for line in lines], _neutral([doc.text for doc in nobody], chance), usable)


def rewrite(pairs: Sequence[Pair], attribute: str, translate: Translate, target_lang: str) -> list[str | None]:
    sources = [pair.source for pair in pairs]
    # A model drops sentences from a longer line, and with them the words that address someone.
    parts = [_split(source, "en") for source in sources]
    found = iter(translate([part for line in parts for part in line]))
    wholes = ([next(found) for _ in line] for line in parts)
    # T5 has no "Ê", and so breaks every question that opens with "Are you".
    translations = [" ".join(line).replace("<unk>tes-vous", "Êtes-vous") if all(line) else "" for line in wholes]
    results = readdressed(sources, translations, attribute == "formal", target_lang)
    # Lines that are right unasked teach little, and for `formal` that is nearly all of them.
    staying = [number for number, line in enumerate(results) if line == translations[number]]
    most = max(sum(line is not None for line in results) - len(staying), len(results) // 5)
    dropped = {number for rank, number in enumerate(staying) if rank * most % len(staying) >= most}
    return [None if number in dropped else line for number, line in enumerate(results)]


def readdressed(sources: Sequence[str], translations: Sequence[str], is_formal: bool, lang: str) -> list[str | None]:
    """Sentence by sentence where a line and its translation have as many, since the English then tells more."""
    lines = [_aligned(source, translation, lang) for source, translation in zip(sources, translations, strict=True)]
    english = map(Addressing.of, parse([source for line in lines for source, _ in line], "en", lemmas=True))
    docs = parse([translation for line in lines for _, translation in line], lang)
    address = require_grammar(lang).address
    results: list[str | None] = []
    for line in lines:
        parts = [address.rewrite(next(docs), next(english), is_formal) for _ in line]
        is_sure = all(part.is_sure for part in parts) and any(part.addresses for part in parts)
        results.append(" ".join(part.text() for part in parts) if is_sure else None)
    return results


def _aligned(source: str, translation: str, lang: str) -> list[tuple[str, str]]:
    own, other = _split(source, "en"), _split(translation, lang)
    return list(zip(own, other, strict=True)) if len(own) == len(other) else [(source, translation)]


def _split(line: str, lang: str) -> list[str]:
    return [line[start:end] for start, end in sentence_bounds(line, (), lang)]


def _fits(line: str, most_words: int) -> bool:
    return 2 <= len(line.split()) <= most_words


def _neutral(lines: Sequence[str], chance: random.Random) -> list[str]:
    """German spells "she" and "they" as it does the formal you, so lines with those get up to half the places."""
    at_risk = some(filter(OTHERS.search, lines), _MOST_NEUTRAL // 2, chance)
    rest = some((line for line in lines if not OTHERS.search(line)), _MOST_NEUTRAL - len(at_risk), chance)
    return some([*at_risk, *rest], _MOST_NEUTRAL, chance)


def _several(addressing: Sequence[str], others: Sequence[str], chance: random.Random) -> list[str]:
    """Two or three sentences. Raw decoding gets whole turns, and late in a long one it falls back to its own form."""
    parts = [chance.choice(addressing), chance.choice(others if chance.random() < 0.7 else addressing)]
    chance.shuffle(parts)
    return [*parts[: chance.choice((1, 2, 2))], chance.choice(addressing)]


def _turn(parts: Sequence[str]) -> str:
    return " ".join(part + "." * part[-1].isalnum() for part in parts)


def _run_on(parts: Sequence[str], chance: random.Random) -> str:
    """As people talk."""
    text, *rest = parts
    for part in rest:
        text = text.rstrip(".!?") + chance.choice(_JOINS) + in_lower_case(part)
    return text


def _casual(line: str, chance: random.Random) -> str:
    line = re.sub(r"\b([Yy]ou) (?:a(re)|wi(ll)|ha(ve)(?= been| got)) (?=\w)", r"\1'\2\3\4 ", line)
    return f"{chance.choice(_CASUAL)} {in_lower_case(line)}"


RECIPE = Recipe(material, rewrite)
