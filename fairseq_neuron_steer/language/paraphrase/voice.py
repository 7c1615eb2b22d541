"""Active voice to passive voice. Step numbers are those of Patel, Choshen and Abend's appendix A.2."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.paraphrase import syntax
from fairseq_neuron_steer.language.paraphrase.draft import Draft, Skip, capitalised, joined, opens_sentence
from fairseq_neuron_steer.language.paraphrase.questions import GAP, Asking, best_word, likeliest
from fairseq_neuron_steer.language.paraphrase.syntax import child, children, extent, previous
from fairseq_neuron_steer.language.paraphrase.words import (
    OBJECT_FORM,
    SUBJECT_FORM,
    full_form,
    inflect,
    mid_sentence,
    verb_lemma,
    wordset,
)

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_PASSIVE_MODAL = {"can": "could", "may": "might", "shall": "should"}
_NO_PASSIVE = wordset("be become cost weigh resemble lack die go come happen seem remain last")
_TAKES_TO = wordset(
    "assign award bring deliver feed give grant hand lend loan mail offer owe pass pay promise read sell send "
    "serve show teach tell throw write"
)
_TAKES_TWO_OBJECTS = wordset(
    "afford allow ask bake book build buy charge cook cut deal deny do draw earn email fetch find fix get guarantee "
    "issue knit leave make order paint play pour prepare present provide refuse reserve save sing spare text win wish"
)
_DATIVE_PREPOSITIONS = ("to", "for", "of", "on", "from")
# Adverbs in -ly that speak of the whole clause, and so follow the first auxiliary: "will probably be sold".
_CLAUSE_ADVERBS = wordset(
    "actually apparently certainly clearly currently definitely eventually finally generally hardly likely merely "
    "normally obviously only possibly previously probably rarely really recently reportedly simply surely "
    "ultimately undoubtedly usually"
)
_NEGATED = {"any": "no", "anything": "nothing", "anyone": "no one", "anybody": "nobody"}
_PARTICLES = wordset("apart aside away back down in off on out over up")
_MAX_WORDS_BEFORE_THE_OBJECT = 8
_DAYS = wordset("monday tuesday wednesday thursday friday saturday sunday")


@dataclass(frozen=True)
class _Clause:
    subject: Token
    verb: Token
    object: Token


def to_passive(doc: Doc) -> Asking:
    """The main clause in the passive or, if it has no object, the first clause under it that has one."""
    clause = _active_clause(doc)
    dative = child(clause.verb, "dative")
    if dative is None or dative.pos_ == "ADP" or not clause.verb.i < dative.i < clause.object.i:
        return _rewrite(clause, "")
    lemma = verb_lemma(clause.verb)
    if lemma in _TAKES_TO:
        return _rewrite(clause, "to")
    if lemma not in _TAKES_TWO_OBJECTS:
        raise Skip("unsure which phrase is the object")
    preposition = yield from best_word(_rewrite(clause, GAP), _DATIVE_PREPOSITIONS)  # step 11
    return (yield from likeliest({_rewrite(clause, preposition): 0, _rewrite(clause, ""): 0}))


def _active_clause(doc: Doc) -> _Clause:
    reasons = []
    for root in syntax.roots(doc):
        try:
            return _active_clause_under(root)
        except Skip as reason:
            reasons.append(reason)
    raise reasons[0]


def _active_clause_under(root: Token) -> _Clause:
    words = list(root.subtree)
    closing = itertools.takewhile(lambda token: token.is_punct, reversed(words))
    if any("?" in token.text for token in closing):
        raise Skip("question")
    _refuse_excluded(root)
    for verb in [root, *(token for token in words if token.dep_ in {"ccomp", "advcl", "parataxis"})]:
        subjects, direct = children(verb, "nsubj"), child(verb, "dobj")
        if verb.pos_ in {"VERB", "AUX"} and subjects and direct is not None:
            return _checked(_Clause(subjects[-1], verb, direct))
    has_infinitive = any(token.tag_ == "TO" and child(token.head, "dobj") for token in words)
    raise Skip("infinitive" if has_infinitive else "no subject with a direct object")


def _refuse_excluded(verb: Token) -> None:
    if child(verb, "auxpass", "nsubjpass"):
        raise Skip("already passive")
    if any(each.i > verb.i for each in children(verb, "conj")) and child(verb, "cc"):
        raise Skip("coordination")
    if any(each.tag_ == "TO" for each in children(verb, "aux")):
        raise Skip("infinitive")


def _checked(clause: _Clause) -> _Clause:
    subject, verb, direct = clause.subject, clause.verb, clause.object
    _refuse_excluded(verb)
    if child(subject, "cc") or child(direct, "cc"):
        raise Skip("coordination")
    auxiliaries = children(verb, "aux")
    if any(each.i < subject.i for each in auxiliaries) or not subject.i < verb.i < direct.i:
        raise Skip("unusual word order")
    if subject.tag_ in syntax.WH_TAGS or subject.left_edge.tag_ in syntax.WH_TAGS:
        raise Skip("question")
    if not auxiliaries and (verb.tag_ == "VBG" or (verb.tag_ == "VB" and verb.dep_ != "ROOT")):
        raise Skip("no finite verb")
    lemma = verb_lemma(verb)
    if lemma in _NO_PASSIVE or (lemma, direct.lower_) == ("take", "place") or verb.lower_[0] in "'’":
        raise Skip("the verb has no passive")
    if subject.lower_ == "it" and lemma == "take" and any(child(each, "aux") for each in verb.rights):
        raise Skip("the verb has no passive")  # "It takes an hour to walk there."
    if lemma == "have" and (verb.dep_ != "ROOT" or subject.lower_ in {"i", "you", "he", "she", "we", "they"}):
        raise Skip("the verb has no passive")  # "A good time was had by all", but never "a car is had by me"
    if direct.left_edge.i - verb.i > _MAX_WORDS_BEFORE_THE_OBJECT:
        raise Skip("unsure which phrase is the object")
    if any(map(syntax.is_reflexive, children(verb, "dobj", "dative"))) or direct.doc[
        direct.i - 1 : direct.i + 1
    ].text in {"each other", "one another"}:
        raise Skip("reflexive object")
    return clause


def _rewrite(clause: _Clause, dative_preposition: str) -> str:
    subject, verb, direct = clause.subject, clause.verb, clause.object
    doc = verb.doc
    draft = Draft(doc)
    subject_start, subject_end = extent(subject)
    object_start, object_end = extent(direct, without=_stays_behind(direct))
    if not subject_end <= verb.i < object_start:
        raise Skip("unusual word order")

    first = next(token for token in doc[subject_start:subject_end] if not token.is_punct or token == subject)
    is_opening = opens_sentence(first)
    if is_opening:
        draft[first] = mid_sentence(first)
    if subject.tag_ == "PRP":  # step 1
        draft[subject] = OBJECT_FORM.get(subject.lower_, draft[subject])
    if direct.tag_ in {"PRP", "PRP$"}:  # step 2
        draft[direct] = SUBJECT_FORM.get(direct.lower_, direct.text)
    absorbs_negation = direct.left_edge.lower_ in _NEGATED and any(map(syntax.is_negation, verb.lefts))
    if absorbs_negation:  # "Nothing was seen", not "anything was not seen"
        draft[direct.left_edge] = _NEGATED[direct.left_edge.lower_]

    new_subject = draft.text(object_start, object_end)
    if _ends_in_aside(direct, object_end):
        new_subject += ","
        if object_end + 1 < len(doc) and doc[object_end].text == "," and doc[object_end + 1].dep_ == "prep":
            object_end += 1
    agent = draft.text(subject_start, subject_end)
    if _ends_in_aside(subject, subject_end) and doc[subject_end].text == ",":
        subject_end += 1
        agent += "," if object_end < len(doc) and not doc[object_end].is_punct else ""

    particles = [each for each in verb.rights if _is_particle(each)]  # step 10
    draft.remove(particles)
    dative = child(verb, "dative")
    if dative is not None and dative_preposition:
        draft[dative.left_edge] = f"{dative_preposition} {draft[dative.left_edge]}"
    passive = joined(  # steps 3 and 4
        capitalised(new_subject) if is_opening else new_subject,
        _verb_group(clause, draft, subject_end, absorbs_negation),
        *(each.text for each in particles),
        draft.text(verb.i + 1, object_start),
        "by",
        agent,
    )
    draft.replace(subject_start, object_end, passive)
    return draft.text()


def _stays_behind(direct: Token) -> Token | None:
    """The first phrase that the parser hangs on the object though it says when or how the action happened."""
    for token in direct.doc[direct.i + 1 : direct.right_edge.i + 1]:
        is_day = token.lower_ == "on" and any(each.lower_ in _DAYS for each in token.subtree)
        is_afterthought = token.dep_ in {"prep", "advmod"} and previous(token.left_edge).text == ","
        if token.head == direct and (is_day or (is_afterthought and token.lower_ not in {"including", "as", "like"})):
            return token
    return None


def _is_particle(token: Token) -> bool:
    is_bare = token.dep_ in {"advmod", "prep"} and not any(token.children)
    ends_phrase = token.i + 1 == len(token.doc) or token.nbor().is_punct
    return token.dep_ == "prt" or (is_bare and ends_phrase and token.lower_ in _PARTICLES)


def _ends_in_aside(head: Token, end: int) -> bool:
    """Whether the phrase ends in a part that a comma opened, and that a second comma must close."""
    doc = head.doc
    commas = [token for token in doc[head.i : end] if token.text == ","]
    if not commas:
        return False
    last = doc[end - 1]
    spine = [last, *(each for each in last.ancestors if head.is_ancestor(each))]
    return any(
        each.dep_ in {"relcl", "appos", "acl", "prep", "amod", "advmod"}
        and each.i > each.head.i
        and "," in (each.left_edge.text, previous(each.left_edge).text)
        for each in spine
    )


def _verb_group(clause: _Clause, draft: Draft, start: int, absorbs_negation: bool) -> str:
    """Steps 5 to 9: the words from the subject's end to the verb, as a passive."""
    verb = clause.verb
    between = verb.doc[start : verb.i]
    auxiliaries = [token for token in between if token.dep_ == "aux" and token.head == verb]
    negations = [token for token in between if syntax.is_negation(token) and token.head in (verb, *auxiliaries)]
    first, *others = _passive_auxiliaries(clause, auxiliaries)
    draft.remove(auxiliaries + negations)

    # "Still cannot" is not "cannot still": an adverb that stood before a modal or a negation stays there.
    is_scoped = auxiliaries and (negations or auxiliaries[0].tag_ == "MD") and not between[0].is_punct
    anchor = auxiliaries[0].i if is_scoped else start
    leading = draft.text(start, anchor)
    manner = verb.i
    while manner > anchor and _is_manner_adverb(verb.doc[manner - 1], verb):
        manner -= 1
    negation = "not" if negations and not absorbs_negation else ""
    if leading and negations and auxiliaries[0].tag_ != "MD":
        first, leading = joined(first, leading), ""
    return joined(
        leading,
        first,
        negation,
        draft.text(anchor, manner),
        *others,
        draft.text(manner, verb.i),
        _participle(verb),
    )


def _participle(verb: Token) -> str:
    """In the writer's own spelling where the past tense shows it: "dialed" or "dialled"."""
    usual = inflect(verb_lemma(verb), "VBN")
    is_variant = verb.tag_ == "VBD" and verb.lower_.endswith("ed") and usual.endswith("ed")
    return verb.lower_ if is_variant or (verb.tag_ == "VBN" and child(verb, "aux")) else usual


def _is_manner_adverb(token: Token, verb: Token) -> bool:
    is_manner = token.head == verb and token.lower_.endswith("ly") and token.lower_ not in _CLAUSE_ADVERBS
    return token.dep_ == "advmod" and (is_manner or (token.head != verb and _is_manner_adverb(token.head, verb)))


def _passive_auxiliaries(clause: _Clause, auxiliaries: list[Token]) -> list[str]:
    verb = clause.verb
    number = syntax.agreement(clause.object)
    words = [full_form(each) for each in auxiliaries]
    if not words or words[0] in {"do", "does", "did"}:
        past = words[0] == "did" if words else _is_past(clause)
        return [syntax.conjugate("be", past, number)]
    if verb.tag_ == "VBG" and "been" in words:
        raise Skip("perfect progressive")
    if auxiliaries[0].tag_ == "MD":
        words[0] = _PASSIVE_MODAL.get(words[0], words[0])
    elif words[0] in {"have", "has", "had", "am", "is", "are", "was", "were"}:
        lemma = "have" if words[0].startswith("ha") else "be"
        words[0] = syntax.conjugate(lemma, words[0] in {"had", "was", "were"}, number)
    else:
        raise Skip("no finite verb")
    if words[-1] in {"have", "has", "had"}:
        if verb.lower_ == "got":
            raise Skip("the verb has no passive")
        return [*words, "been"]
    return [*words, "being" if verb.tag_ == "VBG" else "be"]


def _is_past(clause: _Clause) -> bool:
    verb = clause.verb
    lemma = verb_lemma(verb)
    if verb.lower_ == lemma == inflect(lemma, "VBD") and syntax.agreement(clause.subject) == "singular":
        return True  # "He put" would be "he puts" in the present
    return verb.tag_ in {"VBD", "VBN"}
