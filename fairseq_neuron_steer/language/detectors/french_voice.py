"""French voice: the passive with "être"."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.detectors.french_clauses import (
    before_clitics,
    following,
    is_finite,
    participle_of,
    pronoun,
    subject_of,
)
from fairseq_neuron_steer.language.detectors.french_verbs import ETRE, PERFECT_WITH_ETRE, modal
from fairseq_neuron_steer.language.detectors.parses import neighbour

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

# With no agent, these are adjectives.
_STATE = re.compile(
    r"(issu|âgé|situé|(re)?lié|réputé|censé|abonné|fatigué|désolé|marié|assis|compliqué|pressé|ravi|satisfait|habitué"
    r"|préoccupé|intéressé|fâché|déçu|épuisé|occupé)e?s?"
)
_REFLEXIVES = {"je": ("me", "m'"), "tu": ("te", "t'"), "nous": ("nous",), "vous": ("vous",)}


def voice(doc: Doc) -> str:
    """The label is "passive" if any clause has one, else "active", or "none" without a verb."""
    if any(map(is_passive_auxiliary, doc)):
        return "passive"
    return "active" if any(token.pos_ in ("VERB", "AUX") or is_finite(token) for token in doc) else "none"


def is_passive_auxiliary(token: Token) -> bool:
    return passive_participle(token) is not None


def passive_participle(etre: Token) -> Token | None:
    """None unless this is a form of "être" that makes a passive, as those of "est allé" and "s'est levé" do not."""
    if not ETRE.fullmatch(etre.norm_) or etre.pos_ == "NOUN" or is_perfect_auxiliary(etre):
        return None
    if (participle := participle_of(etre)) is not None:
        is_state = _STATE.fullmatch(participle.norm_) and etre.norm_ != "été" and neighbour(participle, 1) != "par"
        return None if is_state else participle
    # The tagger takes many a participle for an adjective, even before its agent.
    word = next(following(etre), None)
    is_sure = word is not None and (etre.norm_ == "été" or neighbour(word, 1) == "par")
    return word if word is not None and is_sure and word.norm_.endswith(("é", "ée", "és", "ées")) else None


def is_perfect_auxiliary(etre: Token) -> bool:
    """Whether a form of "être" makes the perfect of a verb of motion or of a reflexive one."""
    if etre.norm_ == "été" or (etre.norm_ == "être" and modal(neighbour(etre, -1))):
        return False
    word = participle_of(etre) or next(following(etre), None)
    return word is not None and (PERFECT_WITH_ETRE.fullmatch(word.norm_) is not None or _is_reflexive(etre))


def _is_reflexive(verb: Token) -> bool:
    _, clitics = before_clitics(verb)
    if "se" in clitics or "s'" in clitics:
        return True
    subject = subject_of(verb) if clitics else None
    own = _REFLEXIVES.get(pronoun(subject), ()) if subject is not None else ()
    return any(word.norm_ in own and word != subject for word in verb.doc[verb.i - len(clitics) : verb.i])
