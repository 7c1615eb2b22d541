"""Finding adverbial clauses and their type: steps 1 and 2 of the paper's table 3.

The paper types clauses by semantic role labelling. Here the parse does it, and BERT settles what a parse leaves open.
"""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from fairseq_neuron_steer.language.paraphrase.draft import Draft, Skip
from fairseq_neuron_steer.language.paraphrase.questions import GAP, Question, best_word
from fairseq_neuron_steer.language.paraphrase.syntax import (
    AUXILIARIES,
    FINITE_TAGS,
    SUBJECTS,
    child,
    children,
    finite_verb,
)
from fairseq_neuron_steer.language.paraphrase.words import full_form, inflect, verb_lemma, wordset

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

Kind = Literal["cause", "temporal", "purpose"]

_MARKERS = wordset("because as before after until while when")
# "As" and "while" also give reasons and contrasts. BERT shows which by the plain conjunction it would put there.
_READINGS = {"as": ("when", "while", "because", "like"), "while": ("when", "as", "although", "but", "whereas")}
_LINKS_TO_A_GERUND = ("for", "of", "to", "at", "about")
# Their infinitive is an argument ("asked him to leave"), whatever the parser says.
_TAKES_AN_INFINITIVE = wordset(
    "advise agree allow appear ask begin believe cause choose come continue convince decide enable encourage expect "
    "fail force get go happen have help hope intend invite lead like manage mean need oblige order permit persuade "
    "plan prefer prompt refuse require say schedule seem set start suppose teach tell tend think try urge want warn "
    "wish yell"
)
_ASKS_WHEN = wordset("ask decide determine figure find forget know learn recall remember understand wonder")
_NO_CLAUSE = "no temporal, cause or purpose clause"


@dataclass(frozen=True)
class Clause:
    kind: Kind
    marker: Token
    verb: Token


def candidates(doc: Doc) -> list[tuple[Token, Token]]:
    """Each possible clause's marker and verb: finite clauses first, then infinitives by how sure the parse is."""
    finite, infinitives = [], []
    for verb in doc:
        if verb.pos_ not in {"VERB", "AUX"}:
            continue
        for marker in verb.lefts:
            # Under another label, "when" and "as" start a question or a comparison; the other markers cannot.
            is_adverbial = verb.dep_ == "advcl" or (verb.dep_ == "ccomp" and marker.lower_ not in {"when", "as"})
            if is_adverbial and marker.dep_ in {"mark", "advmod"} and marker.lower_ in _MARKERS:
                finite.append((marker, verb))
            elif marker.tag_ == "TO" and verb.dep_ in {"advcl", "acl", "relcl", "xcomp"}:
                infinitives.append((marker, verb))
    found = finite + sorted(infinitives, key=lambda pair: pair[1].dep_ != "advcl")
    if not found:
        raise Skip(_NO_CLAUSE)
    return found


def typed(marker: Token, verb: Token) -> Generator[Question, int, Clause]:
    if child(verb, "conj"):
        raise Skip("coordination")
    if marker.tag_ == "TO":
        yield from _require_purpose(marker, verb)
        return Clause("purpose", marker, verb)
    _require_plain_clause(marker, verb)
    conjunction = marker.lower_
    if conjunction in _READINGS:
        draft = Draft(marker.doc)
        draft[marker] = GAP
        conjunction = yield from best_word(draft.text(), _READINGS[conjunction])
    if conjunction not in _MARKERS:
        raise Skip(_NO_CLAUSE)
    return Clause("cause" if conjunction == "because" else "temporal", marker, verb)


def is_in_order_to(marker: Token) -> bool:
    return marker.doc[max(marker.i - 2, 0) : marker.i].text.lower() == "in order"


def _require_plain_clause(marker: Token, verb: Token) -> None:
    subject = child(verb, *SUBJECTS)
    auxiliaries = children(verb, *AUXILIARIES)
    if subject is None or not marker.i < subject.i < verb.i or finite_verb(verb).tag_ not in FINITE_TAGS:
        raise Skip("the clause has no subject and finite verb")
    compares = marker.lower_ == "as" and (verb.head.pos_ in {"ADV", "ADJ"} and child(verb.head, "advmod"))
    asks = marker.lower_ == "when" and verb.head.i < marker.i and verb.head.lemma_ in _ASKS_WHEN
    if compares or asks or marker.nbor().lower_ in {"if", "though"}:
        raise Skip(_NO_CLAUSE)
    lemma = verb_lemma(verb)
    has_modal = any(each.tag_ == "MD" and full_form(each) != "will" for each in auxiliaries)
    if has_modal or lemma in {"be", "do"} or (lemma == "have" and marker.lower_ != "because"):
        raise Skip("the clause's verb is be, do, have or a modal")


def _require_purpose(marker: Token, verb: Token) -> Generator[Question, int, None]:
    head = verb.head
    if len(children(verb, *AUXILIARIES)) > 1 or verb_lemma(verb) in {"be", "do", "have"}:
        raise Skip("the clause's verb is be, do, have or a modal")
    if is_in_order_to(marker):
        return
    before = marker.doc[max(marker.i - 1, 0)]
    is_complement = head.pos_ in {"ADJ", "ADV"} or (head.pos_ == "VERB" and head.lemma_ in _TAKES_AN_INFINITIVE)
    is_result = before.lower_ in {"only", "as", "enough", "not", "how", "whether"} or before.tag_ == "WP"
    if (is_complement and verb.i > head.i) or is_result or child(verb, *SUBJECTS):
        raise Skip(_NO_CLAUSE)
    is_the_subject = head.lemma_ == "be" and head.i < verb.i and child(head, "acomp")  # "It is easy to get"
    # "People to meet" are met, and "the only cleric to win" won: neither is a purpose.
    is_ranked = any(each.lower_ in {"only", "first", "last"} or each.tag_ == "JJS" for each in head.lefts)
    is_relative = (verb.dep_ == "relcl" and not child(verb, "dobj")) or (head.pos_ == "NOUN" and is_ranked)
    if is_the_subject or is_relative:
        raise Skip(_NO_CLAUSE)
    if verb.dep_ == "xcomp" and before == head and not child(head, "auxpass"):
        raise Skip(_NO_CLAUSE)
    if verb.dep_ != "advcl":
        # "A campaign to defend" is one for defending; "a decision to leave" is not one for leaving.
        draft = Draft(marker.doc)
        draft[marker], draft[verb] = GAP, inflect(verb_lemma(verb), "VBG")
        if (yield from best_word(draft.text(), _LINKS_TO_A_GERUND)) != "for":
            raise Skip(_NO_CLAUSE)
