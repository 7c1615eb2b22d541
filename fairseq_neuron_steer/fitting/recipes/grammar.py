"""Voice, tense and number. English shows them, so the wanted translation is that of a paraphrase."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.packaged import packaged_lines
from fairseq_neuron_steer.fitting.recipes.mixed_tenses import mixed, with_quotes_kept
from fairseq_neuron_steer.fitting.recipes.recipe import Material, Recipe
from fairseq_neuron_steer.fitting.recipes.variants import varied
from fairseq_neuron_steer.fitting.sampling import some
from fairseq_neuron_steer.language.checks.attributes import RULES
from fairseq_neuron_steer.language.detectors import english_voice
from fairseq_neuron_steer.language.paraphrase.engine import Paraphrase, paraphrase_of
from fairseq_neuron_steer.language.pipelines import parse

if TYPE_CHECKING:
    from spacy.tokens import Doc

_OPPOSITE = {"past": "present", "present": "past", "singular": "plural", "plural": "singular"}
_NO_CLAUSE = "no finite main verb with a subject"
_FUTURE = re.compile(r"\b(will|won['’]t)\b|['’]ll\b")
_PAST_MODALS = {"can't": "couldn't", "cannot": "could not", "can": "could", "must": "had to"}
_MODAL = re.compile(r"\b(can't|cannot|can|must(?! not| have| be))(?= )")
_LONGEST_WITH_MODAL = 14
_BY = re.compile(r"\bby\b")
# For tense and number, the share of the sentences that are also used in the passive.
_PASSIVE_SHARE = 0.4


def _voice(sentences: Sequence[str], attribute: str, chance: random.Random) -> Material:
    docs = _parsed(sentences)
    results = [paraphrase_of(doc, "passive") for doc in docs]
    sides = _converted(results)
    if attribute == "passive2active":
        sides = [(passive, active) for active, passive in sides]
        # A passive that names no agent has no active form.
        neutral = [doc.text for doc in docs if not _BY.search(doc.text) or english_voice.voice(doc) != "passive"]
    else:
        neutral = _skipped(results, "already passive", "no subject with a direct object")
    pairs = [Pair(*both) for both in sides]
    return _material([*pairs, *varied(pairs, chance)], neutral, results[: len(sentences)], chance)


def _form(sentences: Sequence[str], attribute: str, chance: random.Random) -> Material:
    """Sentences that have the form already are neutral, and give more pairs when they are turned the other way."""
    docs = _parsed(sentences)
    passives = _converted([paraphrase_of(doc, "passive") for doc in docs if chance.random() < _PASSIVE_SHARE])
    docs += parse([passive for _, passive in passives], "en", lemmas=True)
    results = [paraphrase_of(doc, attribute) for doc in docs]
    sides, neutral = _converted(results), _skipped(results, f"already {attribute}", _NO_CLAUSE)
    own = results[: len(sentences)]
    if attribute in _OPPOSITE:
        turned = [paraphrase_of(doc, _OPPOSITE[attribute]) for doc in docs]
        own += turned[: len(sentences)]
        back = parse([made for _, made in _converted(turned)], "en", lemmas=True)
        # A sentence of mixed tenses does not come back as it was, so each side is taken from the rule.
        sides += _converted([paraphrase_of(doc, attribute) for doc in back])
    if attribute == "plural":
        neutral += _skipped(results, "the subject is named")
    with_modal = _skipped(results, "the main verb is a modal")
    if attribute in ("past", "present"):
        neutral += [line for line in with_modal if _FUTURE.search(line)]
    if attribute == "past":
        sides += _modals_in_the_past(with_modal)
    pairs = [Pair(*both) for both in sides]
    if RULES[attribute].family == "tense":
        pairs = with_quotes_kept(pairs, attribute, chance)
        neutral += mixed(pairs, attribute, chance)
    return _material([*pairs, *varied(pairs, chance)], neutral, own, chance)


def _modals_in_the_past(lines: Sequence[str]) -> list[tuple[str, str]]:
    """Too ambiguous for a paraphrase rule, but here a "could" that is not translated as a past is filtered out."""
    short = (line for line in lines if len(line.split()) <= _LONGEST_WITH_MODAL and line.endswith("."))
    made = ((line, _MODAL.sub(lambda modal: _PAST_MODALS[modal[0]], line)) for line in short)
    return [(line, past) for line, past in made if past != line]


def _parsed(sentences: Sequence[str]) -> list[Doc]:
    return list(parse([*sentences, *packaged_lines("everyday.en")], "en", lemmas=True))


def _converted(results: Sequence[Paraphrase]) -> list[tuple[str, str]]:
    return [(each.sentence, each.paraphrase) for each in results if each.paraphrase]


def _skipped(results: Sequence[Paraphrase], *reasons: str) -> list[str]:
    return [each.sentence for each in results if each.skipped in reasons]


def _material(pairs: list[Pair], neutral: list[str], own: Sequence[Paraphrase], chance: random.Random) -> Material:
    return Material(some(pairs, len(pairs), chance), neutral, len(_converted(own)))


VOICE, FORM = Recipe(_voice), Recipe(_form)
