"""Finding adverbial clauses and their type: steps 1 and 2 of the paper's table 3.

The paper types clauses by semantic role labelling. Here the parse does it, with the arguments that each governing word
takes, and BERT settles what those leave open.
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
    previous,
)
from fairseq_neuron_steer.language.paraphrase.words import forms, full_form, inflect, verb_lemma, wordset

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

Kind = Literal["cause", "temporal", "purpose"]

_MARKERS = wordset("because as before after until while when")
# "As" and "while" also give reasons and contrasts. BERT shows which by the plain conjunction it would put there.
_READINGS = {"as": ("when", "while", "because", "like"), "while": ("when", "as", "although", "but", "whereas")}
_LINKS_TO_A_GERUND = ("for", "of", "to", "at", "about")
# The infinitive is an argument of these, whatever the parser says. Of the first, only in place of an object:
# "needs to leave", but "needs a key to leave".
_INFINITIVE_AS_OBJECT = wordset(
    "afford agree aim allege appear arrange assume attempt begin bid bind bother care cease claim consent continue "
    "dare decide decline demand deserve determine enjoy estimate fail find forget get grow guarantee happen hate have "
    "hesitate hope incline intend know learn leave long look love manage mean need neglect offer opt plan pledge "
    "poise predict prepare pretend proceed project promise propose prove refuse regret remain remember report resolve "
    "seek seem set show stand start strive struggle swear tend think threaten try turn understand undertake vote vow "
    "wait will wish"
)
_INFINITIVE_AFTER_OBJECT = wordset(
    "advise allow ask beg believe cause challenge choose compel consider convince deem empower enable encourage "
    "entitle expect forbid force help inspire instruct invite lead like motivate oblige order permit persuade prefer "
    "prompt remind request require say schedule suppose teach tell tempt urge want warn yell"
)
# Nouns whose infinitive says what is decided, wanted or allowed.
_INFINITIVE_AS_CONTENT = wordset(
    "ability capacity chance choice commitment courage decision desire determination duty failure freedom inability "
    "intent intention lot need nothing obligation offer option order permission pleasure pledge potential promise "
    "refusal reluctance request responsibility right tendency thing threat urge vow will willingness wish"
)
# What an action needs, as against what it is done to: "room to park", but "people to meet".
_MEANS = wordset("day hour minute moment money month place reason room space spot time way week year")
# Of all adjectives, only these are "for" something: "ready to print", but "glad to print".
_FITNESS = wordset("available enough essential ideal necessary ready sufficient suitable too useful vital")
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
        if verb.dep_ == "pcomp" and verb.head.lower_ in _MARKERS - {"as"} and child(verb, *SUBJECTS):
            finite.append((verb.head, verb))
        for marker in verb.lefts:
            # Under another label, "when" and "as" start a question or a comparison; the other markers cannot.
            is_adverbial = verb.dep_ == "advcl" or (verb.dep_ == "ccomp" and marker.lower_ not in {"when", "as"})
            if is_adverbial and marker.dep_ in {"mark", "advmod"} and marker.lower_ in _MARKERS:
                finite.append((marker, verb))
            elif marker.tag_ == "TO" and verb.dep_ in {"advcl", "acl", "relcl", "xcomp", "ccomp"}:
                infinitives.append((marker, verb))
    found = finite + sorted(infinitives, key=lambda pair: (pair[1].dep_ != "advcl", bool(child(pair[1], *SUBJECTS))))
    if not found:
        raise Skip(_NO_CLAUSE)
    return found


def typed(marker: Token, verb: Token) -> Generator[Question, int, Clause]:
    if marker.tag_ == "TO":
        yield from _require_purpose(marker, verb)
        return Clause("purpose", marker, verb)
    if joined_verbs(verb):
        raise Skip("coordination")
    _require_plain_clause(marker, verb)
    conjunction = marker.lower_
    if conjunction in _READINGS:
        draft = Draft(marker.doc)
        draft[marker] = GAP
        conjunction = yield from best_word(draft.text(), _READINGS[conjunction])
    # After its main clause, a past event is simultaneous even where it is a contrast too.
    is_event = marker.lower_ == "while" and verb.head.i < marker.i and verb.tag_ in {"VBD", "VBN"}
    if conjunction not in _MARKERS and not is_event:
        raise Skip(_NO_CLAUSE)
    return Clause("cause" if conjunction == "because" else "temporal", marker, verb)


def joined_verbs(verb: Token) -> list[Token]:
    """One with its own subject, or a finite one after an infinitive, belongs to another clause."""
    later = [each for each in verb.conjuncts if each.i > verb.i and not child(each, *SUBJECTS, "expl")]
    return [each for each in later if each.tag_ == verb.tag_ or finite_verb(verb).tag_ != "TO"]


def is_in_order_to(marker: Token) -> bool:
    return marker.doc[max(marker.i - 2, 0) : marker.i].text.lower() == "in order"


def _require_plain_clause(marker: Token, verb: Token) -> None:
    subject = next(reversed(children(verb, *SUBJECTS)), None)
    auxiliaries = children(verb, *AUXILIARIES)
    lemma = verb_lemma(verb)
    # The tagger takes some past tenses for participles.
    is_finite = finite_verb(verb).tag_ in FINITE_TAGS or (not auxiliaries and verb.lower_ in forms(lemma, "VBD"))
    if subject is None or not marker.i < subject.i < verb.i or not is_finite:
        raise Skip("the clause has no subject and finite verb")
    compares = marker.lower_ == "as" and (verb.head.pos_ in {"ADV", "ADJ"} and child(verb.head, "advmod"))
    asks = marker.lower_ == "when" and verb.head.i < marker.i and verb.head.lemma_ in _ASKS_WHEN
    if compares or asks or marker.nbor().lower_ in {"if", "though"}:
        raise Skip(_NO_CLAUSE)
    has_modal = any(each.tag_ == "MD" and full_form(each) != "will" for each in auxiliaries)
    if has_modal or lemma in {"be", "do"} or (lemma == "have" and marker.lower_ != "because"):
        raise Skip("the clause's verb is be, do, have or a modal")


def _require_purpose(marker: Token, verb: Token) -> Generator[Question, int, None]:
    lemma, others = verb_lemma(verb), [each.lower_ for each in children(verb, *AUXILIARIES) if each != marker]
    is_bare = lemma in {"do", "have"} and not child(verb, "dobj", "ccomp")
    if others not in ([], ["be"]) or is_bare or (lemma == "be" and verb.dep_ != "advcl"):
        raise Skip("the clause's verb is be, do, have or a modal")
    if is_in_order_to(marker):
        return
    head, before = verb.head, previous(marker)
    is_result = before.lower_ in {"only", "as", "not", "whether", "about", "is", "than"} or before.tag_ in {"WP", "WRB"}
    has_subject = child(verb, *SUBJECTS) and not _starts_with_for(verb)
    if is_result or has_subject or (verb.i > head.i and _is_argument(verb, head)):
        raise Skip(_NO_CLAUSE)
    is_plain = head.pos_ in {"NOUN", "PROPN"} and head.lemma_ not in _INFINITIVE_AS_CONTENT and child(verb, "dobj")
    if verb.dep_ in {"acl", "relcl", "ccomp"} and not is_plain:
        # "Time to think" is time for thinking; "a decision to leave" is not one for leaving.
        draft = Draft(marker.doc)
        draft[marker], draft[verb] = GAP, inflect(lemma, "VBG")
        if (yield from best_word(draft.text(), _LINKS_TO_A_GERUND)) != "for":
            raise Skip(_NO_CLAUSE)


def _starts_with_for(verb: Token) -> bool:
    return verb.left_edge.lower_ == "for"


def _is_argument(verb: Token, head: Token) -> bool:
    """Whether the infinitive fills a slot of the word that governs it."""
    if head.pos_ in {"ADJ", "ADV"}:
        return not _says_fitness(head)
    if head.pos_ not in {"VERB", "AUX"}:
        # "People to meet" are met, and "the only cleric to win" won.
        is_ranked = any(each.lower_ in {"only", "first", "last"} or each.tag_ == "JJS" for each in head.lefts)
        is_complete = child(verb, "dobj", *SUBJECTS) or any(child(each, "pobj") for each in children(verb, "prep"))
        return head.lemma_ not in _MEANS and (is_ranked or (verb.dep_ == "relcl" and not is_complete))
    lemma, is_adjacent = verb_lemma(head), verb.left_edge.i == head.i + 1
    if lemma == "be":  # "It is easy to get", "the aim is to win"
        is_dummy = any(each.lower_ == "it" for each in children(head, *SUBJECTS))
        qualities = [each for each in children(head, "acomp") if each.right_edge.i + 1 == verb.left_edge.i]
        return is_dummy or verb.dep_ != "advcl" or not all(map(_says_fitness, qualities))
    is_filled = any(head.i < each.i < verb.i for each in children(head, "xcomp", "ccomp"))
    if is_filled or (_starts_with_for(verb) and not is_adjacent):
        return False
    if lemma in {"go", "come", "use"}:  # "going to rain", "used to live"
        return is_adjacent and not child(head, "auxpass") and (lemma != "come" or verb.dep_ != "advcl")
    if lemma in _INFINITIVE_AS_OBJECT:
        return not child(head, "dobj") and (is_adjacent or verb.dep_ != "advcl")
    return lemma in _INFINITIVE_AFTER_OBJECT


def _says_fitness(adjective: Token) -> bool:
    return any(each.lower_ in _FITNESS for each in (adjective, *adjective.children))
