"""The tense of a German line's first main clause."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.detectors.german_clauses import children, closing_words, is_participle, main_verb
from fairseq_neuron_steer.language.detectors.german_verbs import (
    ALSO_INFINITIVE,
    CONDITIONAL,
    HABEN,
    PARTICIPLE_SHAPE,
    PERFECT_WITH_SEIN,
    SEIN,
    WERDEN,
    is_preterite,
)
from fairseq_neuron_steer.language.detectors.german_voice import is_passive_auxiliary

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_INFINITIVE = re.compile(r"[a-zäöüß]+(en|eln|ern)")


def tense(doc: Doc) -> str:
    """One of "past" (Präteritum, Perfekt, Plusquamperfekt), "present", "future", "conditional" or "none"."""
    verb = main_verb(doc)
    return "none" if verb is None else tense_of(verb)


def tense_of(verb: Token) -> str:
    if is_preterite(verb.lower_) or _is_perfect(verb):
        return "past"
    if CONDITIONAL.fullmatch(verb.lower_):
        return "conditional"
    return "future" if _is_future(verb) else "present"


def _complements(auxiliary: Token) -> list[Token]:
    """The words that may complete an auxiliary, by the parse or by word order. An infinitive with "zu" does not."""
    words = [*children(auxiliary, "oc", "pd"), *closing_words(auxiliary)]
    return [word for word in words if not children(word, "pm")]


def _is_perfect(verb: Token) -> bool:
    if SEIN.fullmatch(verb.lower_):
        return any(PERFECT_WITH_SEIN.fullmatch(word.text) and word.is_lower for word in _complements(verb))
    if not HABEN.fullmatch(verb.lower_):
        return False
    # A bare infinitive after "haben" stands for a participle: "hat kommen müssen".
    return any(is_participle(word) or word.tag_.endswith("INF") for word in _complements(verb)) or any(
        word.tag_ in ("VVFIN", "ADJD") and PARTICIPLE_SHAPE.fullmatch(word.text) for word in closing_words(verb)
    )


def _is_future(verb: Token) -> bool:
    if not WERDEN.fullmatch(verb.lower_):
        return False
    infinitives = [w for w in _complements(verb) if w.tag_.endswith("INF") or ALSO_INFINITIVE.fullmatch(w.text)]
    # Before a comma, the tagger takes an infinitive for a finite verb: "wird bestätigen, dass".
    infinitives += [w for w in closing_words(verb) if w.tag_ == "VVFIN" and _INFINITIVE.fullmatch(w.text)]
    return any(word.tag_ in ("VAINF", "VMINF") or not is_passive_auxiliary(verb) for word in infinitives)
