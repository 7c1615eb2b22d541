"""Every finite verb of a sentence into the past or the present; or its main clause into the future."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.paraphrase import syntax
from fairseq_neuron_steer.language.paraphrase.draft import Draft, Skip, opens_sentence
from fairseq_neuron_steer.language.paraphrase.syntax import child, finite_verb
from fairseq_neuron_steer.language.paraphrase.words import forms, full_form, verb_lemma, wordset

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_PAST_MODAL = {"can": "could", "will": "would", "may": "might", "shall": "should"}
_PRESENT_MODAL = {"could": "can", "would": "will"}
_NOT_PAST = re.compile(
    r"\b(now|nowadays|currently|tomorrow|these days|so far|please|next (week|month|year)|(have|has|'ve|'s) got)\b"
)
_NOT_PRESENT = re.compile(
    r"\b(yesterday|ago|earlier|formerly|previously|recently|born|used to|use to|at the time|had better|"
    r"last (\w+day|night|week|weekend|month|year|season|spring|summer|autumn|fall|winter|time)|"
    r"(in|of|during|until) (\w+ )?(1\d|20)\d\ds?|\d, (1\d|20)\d\d)\b"
)
_CONDITIONS = wordset("if unless wish wishes wished")
_CLAUSES = wordset("ROOT ccomp advcl relcl conj parataxis csubj acl pcomp")


def to_past(doc: Doc) -> str:
    return _retensed(doc, past=True).text()


def to_present(doc: Doc) -> str:
    return _retensed(doc, past=False).text()


def to_future(doc: Doc) -> str:
    """The other clauses are then in the present: "She will leave when it rains"."""
    root, *more = syntax.roots(doc)
    finite = finite_verb(root)
    if full_form(finite) in {"will", "shall"} or (root.lower_ == "going" and child(root, "xcomp")):
        raise Skip("already future")
    if more:
        raise Skip("more than one sentence")
    is_past = finite.tag_ == "VBD"
    _check_main_verb(root, not is_past)
    draft = _retensed(doc, past=False) if is_past else Draft(doc)
    for verb in (root, *root.conjuncts):
        if verb.pos_ in {"VERB", "AUX"} and finite_verb(verb).tag_ in {"VBZ", "VBP", "VBD"}:
            _put_will(verb, draft)
    return draft.text()


def _put_will(verb: Token, draft: Draft) -> None:
    finite, subject = finite_verb(verb), syntax.subject_of(verb)
    lemma = verb_lemma(finite)
    if subject is None or verb.lower_ == "got":
        raise Skip("unsure which verbs are finite")
    is_inverted = finite.i < subject.i and not child(verb, "expl")
    # "Has sold" and "is selling" are "will sell", as "does sell" is.
    is_simple = finite != verb and len(syntax.children(verb, *syntax.AUXILIARIES)) == 1 and finite.dep_ == "aux"
    following = [token for token in verb.doc[finite.i + 1 : finite.i + 2] if syntax.is_negation(token)]
    draft.remove(following)
    will = "will" if not following else "will not" if following[0].lower_ == "not" else "won't"
    if is_simple:
        draft.respell(finite, will)
        draft[verb] = verb_lemma(verb)
        return
    # "Has been sold" is "will be sold".
    been = next((token for token in syntax.children(verb, "auxpass") if token.lower_ in {"been", "being"}), None)
    draft.remove([been] if been else [])
    infinitive = "be" if been else lemma
    if not is_inverted:
        draft.respell(finite, f"{will} {infinitive}")
    elif syntax.is_auxiliary(finite, verb):
        draft.respell(finite, will)
        last = verb.doc[syntax.extent(subject)[1] - 1]
        draft[last] = f"{draft[last]} {infinitive}"
    else:
        raise Skip("unusual word order")


def _retensed(doc: Doc, past: bool) -> Draft:
    for root in syntax.roots(doc):
        _check_main_verb(root, past)
    if (_NOT_PAST if past else _NOT_PRESENT).search(doc.text.lower().replace("’", "'")):
        raise Skip("a word ties the sentence to its tense")
    draft = Draft(doc)
    for token in doc:
        if token.tag_ == "MD":
            _shift_modal(token, past, draft)
        elif token.tag_ in syntax.FINITE_TAGS:
            _shift_verb(token, past, draft)
        elif _should_be_finite(token):
            raise Skip("unsure which verbs are finite")
    if any(draft[finite_verb(root)] == finite_verb(root).text for root in syntax.roots(doc)):
        raise Skip("the verb is the same in both tenses")
    return draft


def _check_main_verb(root: Token, past: bool) -> None:
    finite = finite_verb(root)
    if finite.tag_ not in syntax.FINITE_TAGS or syntax.subject_of(root) is None:
        raise Skip("no finite main verb with a subject")
    if finite.tag_ == "MD":
        raise Skip("the main verb is a modal")
    if (finite.tag_ == "VBD") == past:
        raise Skip("already past" if past else "already present")


def _should_be_finite(token: Token) -> bool:
    """A verb that is tagged as not finite though it stands where a finite one must."""
    if token.tag_ not in {"VB", "VBN"} or token.dep_ not in _CLAUSES or finite_verb(token) != token:
        return False
    if token.dep_ == "conj" and not child(token, *syntax.SUBJECTS):
        head = token.head
        return head.tag_ in syntax.FINITE_TAGS and not (token.tag_ == "VBN" and child(token, "agent"))
    is_small_clause = token.dep_ == "ccomp" and token.head.lemma_ in {"let", "make", "help", "see", "hear", "watch"}
    return child(token, *syntax.SUBJECTS) is not None and not is_small_clause


def _shift_modal(modal: Token, past: bool, draft: Draft) -> None:
    word = full_form(modal)
    shifted = (_PAST_MODAL if past else _PRESENT_MODAL).get(word)
    is_perfect = any(full_form(each) == "have" for each in syntax.children(modal.head, "aux"))
    if word == "must" or is_perfect or (word == "would" and modal.head.lemma_ in {"like", "love"}):
        raise Skip("a modal has no form in that tense")
    if shifted is None:
        return
    draft.respell(modal, shifted)
    following = modal.doc[modal.i + 1 : modal.i + 2]
    if not past and following.text in {"n't", "n’t"}:
        draft.respell(modal, {"can": "ca", "will": "wo"}[shifted] + following.text)
        draft.remove(following)
    elif shifted == "can" and following.text == "not":
        draft.respell(modal, "cannot")
        draft.remove(following)


def _shift_verb(finite: Token, past: bool, draft: Draft) -> None:
    verb = finite.head if finite.dep_ in syntax.AUXILIARIES else finite
    if finite_verb(verb) != finite or verb.dep_ not in _CLAUSES:
        raise Skip("unsure which verbs are finite")
    if (finite.tag_ == "VBD") == past:
        return
    word, lemma = full_form(finite), verb_lemma(finite)
    subject = syntax.subject_of(verb)
    is_participle = verb.dep_ in {"acl", "relcl"} and not child(verb, *syntax.SUBJECTS, "expl")
    if subject is None or is_participle or (lemma != "be" and word not in forms(lemma, finite.tag_)) or word == "ai":
        raise Skip("unsure which verbs are finite")
    shares_auxiliary = verb.dep_ == "conj" and finite == verb and not child(verb, *syntax.SUBJECTS)
    if shares_auxiliary and finite_verb(verb.head) != verb.head:
        raise Skip("unsure which verbs are finite")
    if not past and _is_counterfactual(finite, verb):
        raise Skip("counterfactual")
    number = syntax.agreement(subject)
    if lemma == "be" and number != "I":
        number = "plural" if word in {"are", "were"} else "singular"
    elif not past and _number_is_unclear(subject):
        raise Skip("unsure of the subject's number")
    shifted = syntax.conjugate(lemma, past, number)
    draft.respell(finite, shifted)
    if shifted == "am" and (following := finite.doc[finite.i + 1 : finite.i + 2]).text in {"n't", "n’t"}:
        if subject.i > finite.i:
            raise Skip("unusual word order")
        draft[following[0]] = "not"


def _number_is_unclear(subject: Token) -> bool:
    may_be_a_name = subject.tag_ == "NNS" and subject.is_title and not opens_sentence(subject)  # "Sessions said"
    return may_be_a_name or (subject.tag_ in {"WDT", "DT", "NNPS"} and subject.lower_ not in {"this", "that", "these"})


def _is_counterfactual(finite: Token, verb: Token) -> bool:
    conditional = any(each.lower_ in _CONDITIONS for each in (*verb.lefts, verb.head))
    return conditional and (full_form(finite) in {"were", "had"} or verb.head.lemma_ == "wish")
