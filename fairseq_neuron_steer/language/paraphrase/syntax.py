"""Questions that several rules ask of spaCy's dependency parse."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from fairseq_neuron_steer.language.paraphrase.draft import Skip
from fairseq_neuron_steer.language.paraphrase.words import full_form, inflect, verb_lemma, wordset

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

Agreement = Literal["I", "singular", "plural"]

SUBJECTS = ("nsubj", "nsubjpass")
AUXILIARIES = ("aux", "auxpass")
FINITE_TAGS = wordset("VBZ VBP VBD MD")
WH_TAGS = wordset("WDT WP WP$ WRB")

_PLURAL_WORDS = wordset("we us you they them these those both many several few others police people cattle personnel")
_SINGULAR_WORDS = wordset("one 1 news politics economics physics mathematics series headquarters")
# "Half of the cake is", "half of the cakes are".
_PARTITIVES = wordset("all any some most more none half third quarter lot lots plenty rest majority percent cent %")
_MAX_WORDS_TO_A_CLOSING_MARK = 5
_BRACKETS = {"(": ")", "[": "]", "“": "”", '"': '"', "‘": "’", "'": "'"}


def children(token: Token, *relations: str) -> list[Token]:
    return [each for each in token.children if each.dep_ in relations]


def child(token: Token, *relations: str) -> Token | None:
    return next((each for each in token.children if each.dep_ in relations), None)


def roots(doc: Doc) -> list[Token]:
    return [token for token in doc if token.dep_ == "ROOT"]


def previous(token: Token) -> Token:
    """The token before this one. The first token gives itself."""
    return token.doc[max(token.i - 1, 0)]


def finite_verb(verb: Token) -> Token:
    """The word of a verb group that carries tense and agreement: the first auxiliary, or else the verb."""
    return next((each for each in verb.lefts if each.dep_ in AUXILIARIES), verb)


def is_auxiliary(finite: Token, verb: Token) -> bool:
    """Whether it opens a question and takes "not" by itself, with no "do"."""
    return finite != verb or verb_lemma(finite) == "be"


def subject_of(verb: Token) -> Token | None:
    """What a verb agrees with, looking through coordination, "there is" and relative pronouns."""
    while not children(verb, *SUBJECTS, "csubj", "expl") and verb.dep_ == "conj":
        verb = verb.head
    if child(verb, "expl"):
        return child(verb, "attr", *SUBJECTS)
    subjects = children(verb, *SUBJECTS, "csubj")
    if not subjects:
        return None
    subject = subjects[-1]
    return verb.head if verb.dep_ == "relcl" and subject.lower_ in {"who", "which", "that"} else subject


def agreement(noun: Token) -> Agreement:
    """Which verb forms go with the phrase that `noun` heads. "You" counts as plural."""
    word = noun.lower_
    if any(each.lower_ in {"and", "&"} for each in children(noun, "cc")) and child(noun, "conj"):
        return "plural"
    if word in {"i", "me"}:
        return "I"
    if noun.head.lower_ == "per" or word in _PARTITIVES or (word == "number" and noun.left_edge.lower_ == "a"):
        whole = next((child(each, "pobj") for each in noun.rights if each.lower_ == "of"), None)
        if whole is not None:
            return "plural" if agreement(whole) == "plural" else "singular"
    if word in _SINGULAR_WORDS or any(each.is_currency for each in noun.lefts):
        return "singular"
    if word in _PLURAL_WORDS or noun.tag_ in {"NNS", "CD"}:
        return "plural"
    is_plural_name = noun.tag_ == "NNPS" and word not in {"states", "nations"}
    return "plural" if is_plural_name else "singular"


def conjugate(lemma: str, past: bool, subject: Agreement) -> str:
    if lemma == "be":
        if past:
            return "were" if subject == "plural" else "was"
        return {"I": "am", "singular": "is", "plural": "are"}[subject]
    if past:
        return inflect(lemma, "VBD")
    return inflect(lemma, "VBZ") if subject == "singular" else lemma


def is_negation(token: Token) -> bool:
    return full_form(token) == "not"


def is_reflexive(token: Token) -> bool:
    return token.tag_ == "PRP" and token.lower_.endswith(("self", "selves"))


def extent(head: Token, without: Token | None = None) -> tuple[int, int]:
    """Start and end of a phrase, without the punctuation around it but with its own quotes and brackets.

    The phrase stops short of the dependant `without`, and starts after a colon ("Analysis: the minister").
    """
    doc = head.doc
    start = max([head.left_edge.i, *(each.i for each in doc[head.left_edge.i : head.i] if each.text == ":")])
    end = head.right_edge.i + 1 if without is None else without.left_edge.i
    strays = [each.i for each in doc[start:end] if not (each.is_punct or each == head or head.is_ancestor(each))]
    if strays and strays[0] < head.i:
        raise Skip("a phrase is split in two")
    end = min([end, *strays])  # what follows the gap was moved to the end of the sentence, and stays there
    while start < head.i and _is_mark(doc[start]):
        start += 1
    while end - 1 > head.i and _is_mark(doc[end - 1]):
        end -= 1
    if any(0 < edge < len(doc) and _is_inside_a_word(doc[edge - 1], doc[edge]) for edge in (start, end)):
        raise Skip("a phrase is split in two")
    return _balanced(doc, start, end)


def _is_inside_a_word(left: Token, right: Token) -> bool:
    hyphen = next((token for token in (left, right) if token.text in {"-", "/"}), None)
    return hyphen is not None and hyphen.i > 0 and not hyphen.whitespace_ and not hyphen.nbor(-1).whitespace_


def _is_mark(token: Token) -> bool:
    return token.is_punct and token.text not in "%#" and token.tag_ != "POS"


def _balanced(doc: Doc, start: int, end: int) -> tuple[int, int]:
    waiting: list[str] = []
    for token in doc[start:end]:
        if token.tag_ == "POS":
            continue
        if waiting and token.text == waiting[-1]:
            waiting.pop()
        elif token.text in _BRACKETS and not (token.is_quote and _closes(token)):
            waiting.append(_BRACKETS[token.text])
        elif token.text in _BRACKETS.values():
            if start == 0 or _BRACKETS.get(doc[start - 1].text) != token.text:
                raise Skip("a phrase crosses quotes or brackets")
            start -= 1
    for mark in reversed(waiting):
        following = [token.text for token in doc[end : end + _MAX_WORDS_TO_A_CLOSING_MARK]]
        if mark not in following or any(
            each.pos_ in {"VERB", "AUX"} for each in doc[end : end + following.index(mark)]
        ):
            raise Skip("a phrase crosses quotes or brackets")
        end += following.index(mark) + 1
    while start and end < len(doc) and _BRACKETS.get(doc[start - 1].text) == doc[end].text:
        start, end = start - 1, end + 1
    return start, end


def _closes(quote: Token) -> bool:
    return quote.i > 0 and bool(quote.whitespace_) and not quote.nbor(-1).whitespace_
