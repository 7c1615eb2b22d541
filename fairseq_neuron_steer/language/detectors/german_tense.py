"""The tense of a German line's first main clause."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.detectors.german_clauses import (
    HABEN,
    SEIN,
    WERDEN,
    children,
    closing_word,
    feature,
    has_participle_shape,
    is_participle,
    main_verb,
    verb_chain,
)
from fairseq_neuron_steer.language.detectors.german_voice import is_passive_auxiliary

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_CONDITIONAL = re.compile(r"(würde|hätte|wäre?|könnte|müsste|müßte|dürfte|sollte|gäbe|käme|ginge|bliebe)(n|st|t)?")
_PAST = re.compile(r"(war|wurde|hatte|konnte|musste|mußte|durfte|wollte|mochte)(e?n|st|t)?")
_PRESENT_MODAL = re.compile(r"(kann|könn|muss|muß|müss|darf|dürf|soll|will|woll|mag|mög|möcht)(e|en|e?st|e?t)?")

# Participles that form their perfect with "sein". With any other, "ist geschlossen" is a state in the present.
_PERFECT_WITH_SEIN = re.compile(
    r"\w*(worden|gewesen|blieben|gangen|kommen|fahren|flogen|laufen|fallen|storben|wachsen|stiegen|sunken|"
    r"sprungen|flohen|schwunden|schwommen|gereist|gerannt|geritten|gewandert|gekehrt|gelandet|gefolgt|erfolgt|"
    r"getreten|gerückt|gerutscht|gestürzt|gestartet|gescheitert|geklettert|getaucht|geeilt|geflüchtet|gelangt|"
    r"gedrungen|gewichen|geflossen|gekrochen|gesegelt|geplatzt|geschrumpft|gerollt|gewechselt|geraten|marschiert)|"
    r"passiert|geschehen|gelungen|misslungen|erschienen|entstanden|begegnet|explodiert|ertrunken|erkrankt|"
    r"(auf|er)wacht|aufgewacht|aufgestanden|eingeschlafen|eingetroffen|(um|ein|aus|weg)gezogen|"
    r"(aus|auf|ein|zusammen)gebrochen|verunglückt|ausgeschieden|gestoßen|geschmolzen|kollidiert|eskaliert"
)


def tense(doc: Doc) -> str:
    """One of "past" (Präteritum, Perfekt, Plusquamperfekt), "present", "future", "conditional" or "none"."""
    verb = main_verb(doc)
    if verb is None:
        return "none"
    word = verb.lower_
    if _PAST.fullmatch(word) or _is_perfect(verb):
        return "past"
    if _CONDITIONAL.fullmatch(word):
        return "conditional"
    if WERDEN.fullmatch(word):
        is_future = any(part.tag_.endswith("INF") for part in verb_chain(verb)) and not is_passive_auxiliary(verb)
        return "future" if is_future else "present"
    if HABEN.fullmatch(word) or SEIN.fullmatch(word) or _PRESENT_MODAL.fullmatch(word):
        return "present"
    return "past" if _is_preterite(verb) else "present"


def _is_perfect(verb: Token) -> bool:
    has_haben = HABEN.fullmatch(verb.lower_) is not None
    if not has_haben and not SEIN.fullmatch(verb.lower_):
        return False
    closing = closing_word(verb)
    parts = [*children(verb, "oc", "pd"), *([closing] if closing is not None else [])]
    parts = [part for part in parts if not children(part, "pm")]
    if not has_haben:
        return any(_PERFECT_WITH_SEIN.fullmatch(part.text) and part.lower_ != "willkommen" for part in parts)
    # A bare infinitive after "haben" stands for a participle: "hat kommen müssen".
    return any(
        is_participle(part) or part.tag_.endswith("INF") or (part.tag_ == "VVFIN" and _is_mistagged(part, closing))
        for part in parts
    )


def _is_mistagged(part: Token, closing: Token | None) -> bool:
    return closing is not None and part == closing and has_participle_shape(part)


def _is_preterite(verb: Token) -> bool:
    word, lemma = verb.lower_, verb.lemma_.lower()
    if re.search(r"[td]ete(n|st)?$", word):
        return True
    if re.search(r"ten?$", word) and lemma.endswith("n") and not lemma.endswith("ten") and lemma != word:
        return True
    return feature(verb, "Tense") == "Past"
