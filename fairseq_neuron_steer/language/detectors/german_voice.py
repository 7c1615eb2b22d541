"""German voice: the passive with "werden"."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.detectors.german_clauses import children, closing_words, is_participle
from fairseq_neuron_steer.language.detectors.german_verbs import ALSO_INFINITIVE, PARTICIPLE_SHAPE, WERDEN

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

CUE = re.compile(rf"\b({WERDEN.pattern})", re.IGNORECASE)

# After "werden" these mean "become ...": the first even if they are tagged as participles, the others if not.
_NEVER_PASSIVE = {"bekannt", "berühmt", "beliebt", "verrückt", "bewusst", "bewußt"}
_LOOKALIKES = re.compile(r"gerecht|ernst|erwachsen|betrunken|verlegen|bereit|geschickt|kompliziert|vertraut")


def voice(doc: Doc) -> str:
    """The label is "passive" if any clause has a werden passive, else "active", or "none" without a verb."""
    if any(is_passive_auxiliary(token) for token in doc):
        return "passive"
    return "active" if any(token.tag_.startswith("V") for token in doc) else "none"


def is_paper_passive(doc: Doc) -> bool:
    """The rule of Patel, Choshen and Abend (footnote 7): a root "werden" whose clausal object is a participle."""
    return any(
        token.dep_ == "ROOT" and token.lemma_ == "werden" and any(map(is_participle, children(token, "oc")))
        for token in doc
    )


def is_passive_auxiliary(token: Token) -> bool:
    """Whether this is a form of "werden" that makes a passive, and neither a future nor "become"."""
    if not WERDEN.fullmatch(token.lower_) or token.tag_ in ("NN", "NE"):
        return False
    if token.lower_ == "worden":
        return True
    return any(_completes_passive(token, word) for word in [*children(token, "oc", "pd"), *closing_words(token)])


def _completes_passive(werden: Token, word: Token) -> bool:
    """Whether `word` is the auxiliary's participle, whatever the tagger took it for."""
    if word.lower_ in _NEVER_PASSIVE:
        return False
    # "wurde" and the infinitive "werden" never make a future, and a passive has no accusative object.
    makes_no_future = werden.lower_.startswith("wurde") or werden.tag_ == "VAINF"
    if ALSO_INFINITIVE.fullmatch(word.text) and not makes_no_future and children(word, "oa"):
        return False
    if word.tag_ == "VVPP":
        return True
    is_other_clause = word.tag_ == "VVFIN" and children(word, "sb", "cp") and children(werden, "sb")
    if word.tag_ not in ("ADJD", "VVFIN", "VVINF") or is_other_clause or children(word, "pm"):
        return False
    if not PARTICIPLE_SHAPE.fullmatch(word.text) or _LOOKALIKES.fullmatch(word.text):
        return False
    return word.text.endswith("t") or makes_no_future or bool(children(word, "sbp"))
