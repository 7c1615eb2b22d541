"""The tense of a French line's first main clause."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.detectors.french_clauses import CLITICS, following, main_verb, participle_of
from fairseq_neuron_steer.language.detectors.french_verbs import AVOIR, ETRE, GOING_TO, is_infinitive, tense_by_form
from fairseq_neuron_steer.language.detectors.french_voice import is_perfect_auxiliary

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token


def tense(doc: Doc) -> str:
    """One of "past" (composé, imparfait, simple), "present", "future" (also with "aller"), "conditional" or "none"."""
    verb = main_verb(doc)
    return "none" if verb is None else tense_of(verb)


def tense_of(verb: Token) -> str:
    if (own := tense_by_form(verb.norm_)) != "present":
        return own
    if AVOIR.fullmatch(verb.norm_) and participle_of(verb) is not None:
        return "past"
    if ETRE.fullmatch(verb.norm_) and is_perfect_auxiliary(verb):
        return "past"
    return "future" if GOING_TO.fullmatch(verb.norm_) and infinitive_after(verb) is not None else "present"


def infinitive_after(verb: Token) -> Token | None:
    word = next((each for each in following(verb) if each.norm_ not in CLITICS or each.pos_ in ("DET", "ADP")), None)
    return word if word is not None and is_infinitive(word.norm_) and word.pos_ != "ADP" else None
