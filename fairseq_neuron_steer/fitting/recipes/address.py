"""Informal and formal. English cannot show them, so the model's own translations are changed by rule."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from pathlib import Path

from fairseq_neuron_steer.checking.splitting import sentence_bounds
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.recipes.recipe import Material, Recipe, Translate, some
from fairseq_neuron_steer.fitting.recipes.second_person import derived
from fairseq_neuron_steer.language.checks.grammar import require_grammar
from fairseq_neuron_steer.language.pipelines import parse
from fairseq_neuron_steer.language.rewriting.english_address import OTHERS, SEVERAL, YOU, Addressing, is_command

_DATA = Path(__file__).parents[1] / "data"
_MOST_PARSED, _MOST_OWN, _MOST_DERIVED, _MOST_NEUTRAL, _TURNS = 4000, 1400, 1100, 2000, 300
# In words. Training costs by the token.
_LONGEST_OWN, _LONGEST_DERIVED, _LONGEST_IN_A_TURN, _LONGEST_TURN = 28, 18, 14, 40
# A model that is formal unasked turns familiar after these, and those are the lines that `formal` has to change.
_CASUAL = (
    "Hey, {}",
    "Dude, {}",
    "Yeah, {}",
    "Oh man, {}",
    "Hi there, {}",
    "lol {}",
    "Wow, {}",
    "Lord, {}",
    "Cool, {}",
    "yeah {} haha",
)
_CASUAL_LINES = {"informal": 150, "formal": 2200}


def material(sentences: Sequence[str], attribute: str, chance: random.Random) -> Material:
    """The text's own sentences that address someone, more made from its others, and the package's."""
    lines = [sentence for line in sentences for sentence in _split(line, "en")]
    with_you = some((line for line in lines if YOU.search(line) and _fits(line, _LONGEST_OWN)), _MOST_OWN, chance)
    docs = list(parse(some((line for line in lines if not YOU.search(line)), _MOST_PARSED, chance), "en", lemmas=True))
    commands = {doc.text: doc for doc in docs if any(map(is_command, doc)) or "please" in doc.text.lower()}
    nobody = [doc for doc in docs if doc.text not in commands]
    own = [*with_you, *some((line for line in commands if _fits(line, _LONGEST_DERIVED)), _MOST_OWN // 5, chance)]
    origins = {line: doc.text for doc in nobody if _fits(doc.text, _LONGEST_DERIVED) for line in derived(doc, chance)}
    made = some(origins, _MOST_DERIVED + _MOST_OWN - len(with_you), chance)
    packaged = [line for name in ("second_person.en", "familiar.en") for line in read_lines(_DATA / name)]

    short = [line for line in (*own, *packaged, *made[:300]) if _fits(line, _LONGEST_IN_A_TURN)]
    fillers = [doc.text for doc in nobody if _fits(doc.text, _LONGEST_IN_A_TURN)]
    whole = (
        line for line in sentences if YOU.search(line) and _fits(line, _LONGEST_TURN) and len(_split(line, "en")) > 1
    )
    turns = [*some(whole, _TURNS, chance), *(_turn(short, fillers, chance) for _ in range(_TURNS))]
    casual = [_casual(line, chance) for line in chance.choices(short, k=_CASUAL_LINES[attribute])]
    # German has a third form for several people, and French has only one.
    sources = [
        line for line in (*own, *made, *packaged, *turns, *casual) if attribute == "formal" or not SEVERAL.search(line)
    ]
    # German spells "she" and "they" as it does the formal you, so an edit is likeliest to harm these.
    neutral = sorted(some((doc.text for doc in nobody), len(nobody), chance), key=lambda line: not OTHERS.search(line))
    neutral = [*neutral[: _MOST_NEUTRAL // 2], *some(neutral[_MOST_NEUTRAL // 2 :], _MOST_NEUTRAL // 2, chance)]
    pairs = [Pair(line) for line in some(sources, len(sources), chance)]
    return Material(pairs, some(neutral, len(neutral), chance), len(own) + len({origins[line] for line in made}))


def rewrite(pairs: Sequence[Pair], attribute: str, translate: Translate, target_lang: str) -> list[str | None]:
    sources = [pair.source for pair in pairs]
    # T5 has no "Ê", and so breaks every question that opens with "Are you".
    translations = [line.replace("<unk>tes-vous", "Êtes-vous") for line in translate(sources)]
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


def _turn(addressing: Sequence[str], others: Sequence[str], chance: random.Random) -> str:
    """Two or three sentences. Raw decoding gets whole turns, and mixes the forms of address in them."""
    parts = [*chance.sample(addressing, chance.choice((1, 2, 2))), *chance.sample(others or addressing, 1)]
    chance.shuffle(parts)
    return " ".join(part + "." * part[-1].isalnum() for part in parts)


def _casual(line: str, chance: random.Random) -> str:
    line = re.sub(r"\b([Yy]ou) (?:a(re)|wi(ll)|ha(ve)(?= been| got)) (?=\w)", r"\1'\2\3\4 ", line)
    return chance.choice(_CASUAL).format(line if re.match(r"I\b", line) else line[0].lower() + line[1:])


RECIPE = Recipe(material, rewrite)
