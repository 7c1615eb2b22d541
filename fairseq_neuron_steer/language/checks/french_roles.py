"""Who does what to whom in a French sentence. With no cases, that is a matter of word order."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.grammar import Passive
from fairseq_neuron_steer.language.detectors.french_clauses import is_finite, main_verb, pronoun, subject_of
from fairseq_neuron_steer.language.detectors.french_nouns import stem
from fairseq_neuron_steer.language.detectors.french_voice import passive_participle
from fairseq_neuron_steer.language.detectors.parses import children, is_noun, neighbour

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_PRONOUNS = {
    form: forms.split()[0]
    for forms in ("je j' moi", "tu toi vous", "nous", "il lui elle ils eux elles cela ça ce c'", "on quelqu'un")
    for form in forms.split()
}


def passives(doc: Doc) -> list[Passive]:
    found = ((etre, passive_participle(etre)) for etre in doc)
    return [Passive(_patient(etre), _agents(participle)) for etre, participle in found if participle is not None]


def _patient(etre: Token) -> Token | None:
    verb = next((word for word in reversed(etre.doc[: etre.i + 1]) if is_finite(word)), None)
    return None if verb is None else subject_of(verb)


def _agents(participle: Token) -> list[Token]:
    """After "par", or after the "de" of "aimé de tous"."""
    rest = list(itertools.takewhile(lambda word: not is_finite(word), participle.doc[participle.i + 1 :]))
    marks = [at for at, word in enumerate(rest) if word.norm_ == "par" and neighbour(word, 1) != "exemple"]
    heads = (next((word for word in rest[at + 1 :] if is_noun(word) or word.pos_ == "PRON"), None) for at in marks)
    return [head for head in heads if head is not None] or children(participle, "obl:agent")


def _key(word: Token) -> str:
    return _PRONOUNS.get(pronoun(word)) or stem(word.text)


def _places(word: Token | None, other: Doc) -> list[int]:
    return [] if word is None else [each.i for each in other if _key(each) == _key(word)]


def unmatched(passive: Doc, active: Doc) -> Iterator[str]:
    """For each passive that only one line has, a word whose role differs in the other; "" for no agent."""
    kept = {_key(patient) for patient, _ in passives(active) if patient is not None}
    for patient, agents in passives(passive):
        if patient is not None and _key(patient) in kept:
            continue
        if not agents:
            yield ""
        elif not any(_acts(active[at]) for agent in agents for at in _places(agent, active)):
            # An agent that has become another word is no fault, if the patient has not taken its place.
            is_subject = any(_is_subject(active[at]) for at in _places(patient, active))
            if is_subject or patient is None or any(_places(agent, active) for agent in agents):
                yield agents[0].text


def _is_subject(word: Token) -> bool:
    return any(subject_of(verb) == word for verb in word.doc if is_finite(verb))


def _acts(word: Token) -> bool:
    """Whether it is a subject, or a part of one that no preposition leads."""
    while word.dep_ in ("flat:name", "appos", "conj"):
        word = word.head
    is_next_to_verb = any(is_finite(each) or each.norm_ == "qui" for each in word.doc[word.i + 1 : word.i + 3])
    return _is_subject(word) or (is_next_to_verb and not children(word, "case"))


def swapped(plain: Doc, edited: Doc) -> Iterator[str]:
    """The subject, if it has changed places with a noun behind its verb."""
    verbs = [verb for doc in (plain, edited) if (verb := main_verb(doc)) is not None]
    subjects = [word for word in map(subject_of, verbs) if word is not None and is_noun(word)]
    if len(subjects) < 2 or _key(subjects[0]) == _key(subjects[1]):
        return
    pairs = zip(subjects, reversed(verbs), strict=True)
    if all(min(_places(subject, verb.doc), default=-1) > verb.i for subject, verb in pairs):
        yield subjects[0].text
