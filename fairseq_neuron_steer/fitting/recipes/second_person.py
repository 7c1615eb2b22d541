"""Sentences that address someone, made by rule from English that addresses nobody."""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.paraphrase.draft import Draft, capitalised
from fairseq_neuron_steer.language.paraphrase.lexicon import noun_kind
from fairseq_neuron_steer.language.paraphrase.syntax import (
    SUBJECTS,
    child,
    children,
    finite_verb,
    is_negation,
    roots,
    subject_of,
)
from fairseq_neuron_steer.language.paraphrase.words import full_form, mid_sentence, verb_lemma, wordset

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_PERSONS = [
    wordset(forms)
    for forms in (
        "i me my mine myself",
        "we us our ours ourselves",
        "he him his himself",
        "she her hers herself",
        "they them their theirs themselves",
    )
]
_WITH_YOU = {"am": "are", "is": "are", "was": "were", "has": "have", "does": "do"}
# Verbs that make odd commands.
_STATES = wordset("be have know like love hate want need seem live own feel die lose hear see mean look get miss")
_FRAMES = (
    *("Did you know that {}?", "Did you know {}?", "Do you think {}?", "Have you heard that {}?", "You know, {}."),
    *("{}, you know.", "{}, you know?", "You said that {}.", "Can you believe {}?", "I told you that {}."),
    *("Are you sure that {}?", "As you know, {}.", "Remember that {}.", "Do you know why {}?", "{}, don't you think?"),
)


def derived(doc: Doc, chance: random.Random) -> Iterator[str]:
    """The sentence with "you" for one of its people, as a question, as a command, with "your", and inside a frame."""
    if len(roots(doc)) != 1 or not children(root := roots(doc)[0], *SUBJECTS, "expl"):
        return
    is_statement = doc[-1].text == "." and doc[0].is_alpha
    if people := list(_people(doc)):
        draft = _as_you(doc, chance.choice(people))
        yield draft.text()
        subject = children(root, *SUBJECTS, "expl")[0]
        if is_statement and draft[subject] == "You" and finite_verb(root).i == subject.right_edge.i + 1:
            yield _question(root, draft, chance)
            if root.dep_ == "ROOT" and verb_lemma(root) not in _STATES and _is_simple(root):
                yield _command(root, draft, chance)
    articles = [word for word in doc if word.lower_ == "the" and word.head.tag_ in ("NN", "NNS")]
    if articles := [word for word in articles if not children(word.head, "prep", "relcl", "acl")]:
        draft = Draft(doc)
        draft.respell(chance.choice(articles), "your")
        yield draft.text()
    if is_statement:
        draft = Draft(doc)
        draft[doc[0]] = mid_sentence(doc[0])
        yield capitalised(chance.choice(_FRAMES).format(draft.text(0, len(doc) - 1)))


def _people(doc: Doc) -> Iterator[list[Token]]:
    """For each person whom "you" could replace, the words that name them."""
    for forms in _PERSONS:
        if words := [word for word in doc if word.lower_ in forms and word.tag_.startswith("PRP")]:
            yield words
    if any(word.lower_ in _PERSONS[2] | _PERSONS[3] | _PERSONS[4] for word in doc):
        return
    for word in doc:
        is_name = word.tag_ == "NNP" and word.n_lefts == 0 and word.dep_ in (*SUBJECTS, "dative")
        is_person = word.tag_ in ("NN", "NNS") and noun_kind(word.lemma_) == "person"
        if (is_name or is_person) and word.dep_ in (*SUBJECTS, "dobj", "dative") and not word.n_rights:
            yield [word]


def _as_you(doc: Doc, words: list[Token]) -> Draft:
    draft = Draft(doc)
    for word in words:
        draft.remove(doc[word.left_edge.i : word.i])
        draft[word] = capitalised(_form_of_you(word)) if word.left_edge.i == 0 else _form_of_you(word)
    for verb in doc:
        if subject_of(verb) in words:
            finite = finite_verb(verb)
            if new := _WITH_YOU.get(full_form(finite), finite.tag_ == "VBZ" and verb_lemma(finite)):
                draft.respell(finite, new)
    return draft


def _form_of_you(word: Token) -> str:
    if word.lower_.endswith(("self", "selves")):
        return "yourself"
    if word.dep_ == "poss":
        return "your"
    return "yours" if word.lower_ in ("mine", "ours", "his", "hers", "theirs") else "you"


def _is_simple(verb: Token) -> bool:
    return verb.tag_ in ("VBZ", "VBP", "VBD", "VB") and verb.n_rights > 1 and not child(verb, "conj", "ccomp", "advcl")


def _question(verb: Token, draft: Draft, chance: random.Random) -> str:
    finite, end = finite_verb(verb), len(verb.doc) - 1
    if finite == verb and verb.lemma_ != "be":
        first, rest = "did" if verb.tag_ == "VBD" else "do", f"{verb_lemma(verb)} {draft.text(verb.i + 1, end)}"
    else:
        first = _WITH_YOU.get(full_form(finite), full_form(finite))
        rest = draft.text(finite.i + 1 + is_negation(finite.nbor()), end)
    return capitalised(f"{chance.choice(['', '', '', 'why ', 'so '])}{first} you {rest.strip()}?")


def _command(verb: Token, draft: Draft, chance: random.Random) -> str:
    opening = chance.choice(["", "", "please ", "don't ", "could you ", "you should "])
    rest = draft.text(verb.i + 1, len(verb.doc) - 1)
    return capitalised(f"{opening}{verb_lemma(verb)} {rest}{'?' if opening == 'could you ' else '.'}")
