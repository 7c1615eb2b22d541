"""Who does what to whom in a German parse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from fairseq_neuron_steer.language.checks.german_nouns import is_noun, stem
from fairseq_neuron_steer.language.detectors.german_clauses import children, is_participle
from fairseq_neuron_steer.language.detectors.german_verbs import SEIN
from fairseq_neuron_steer.language.detectors.german_voice import is_passive_auxiliary

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_BY = ("von", "vom", "durch")
_PRONOUNS = {
    form: forms.split()[0]
    for forms in (
        "ich mich mir",
        "wir uns",
        "du dich dir euch Sie Ihnen",
        "er ihn ihm",
        "sie ihr ihnen",
        "es das dies davon dadurch",
        "jemand jemandem jemanden",
        "niemand niemandem niemanden",
        "wer wen wem",
    )
    for form in forms.split()
}


class Passive(NamedTuple):
    patient: Token | None
    # Any of these may be the agent: the parser cannot tell one "von" from another.
    agents: list[Token]


def passives(doc: Doc) -> list[Passive]:
    """Each clause with a werden passive, and each state that names an agent: "ist von Bäumen umgeben"."""
    clauses = {}
    for token in doc:
        is_state = SEIN.fullmatch(token.lower_) and any(
            is_participle(word) and children(word, "sbp") for word in children(token, "pd", "oc")
        )
        if is_passive_auxiliary(token) or is_state:
            top = token
            while top.dep_ == "oc" and not children(top, "sb", "cp"):
                top = top.head
            clauses[top] = Passive(_subject(top), _agents(top))
    return list(clauses.values())


def _subject(verb: Token) -> Token | None:
    while not children(verb, "sb") and verb.dep_ in ("cj", "cd"):
        verb = verb.head
    return next(iter(children(verb, "sb")), None)


def _agents(verb: Token) -> list[Token]:
    marks = sorted((word for word in verb.subtree if word.lower_ in _BY), key=lambda word: word.dep_ != "sbp")
    named = [head for mark in marks for head in children(mark, "nk", "cj") if head.tag_ not in ("ART", "ADJA")]
    return named + [word for word in verb.subtree if word.lower_ in ("davon", "dadurch")]


def _key(word: Token) -> str:
    if is_noun(word):
        return stem(word.text)
    return _PRONOUNS.get(word.text if word.i else word.lower_) or _PRONOUNS.get(word.lower_) or stem(word.text)


def _roles(doc: Doc) -> dict[str, set[str]]:
    """For each noun and pronoun, "agent", "patient", "oblique" after a verb's preposition, or "other"."""
    clauses = passives(doc)
    patients = {clause.patient for clause in clauses}
    agents = {clause.agents[0] for clause in clauses if clause.agents}
    roles = defaultdict(set)
    for word in doc:
        if not is_noun(word) and word.pos_ != "PRON" and word.dep_ not in ("sb", "oa") and word not in agents:
            continue
        head = word
        while head.dep_ in ("cj", "cd", "pnc"):
            head = head.head
        if head in patients or head.dep_ in ("oa", "da"):
            role = "patient"
        elif head in agents or (head.dep_ == "sb" and not SEIN.fullmatch(head.head.lower_)):
            role = "agent"
        else:
            role = "oblique" if head.head.dep_ in ("mo", "op") and head.head.tag_.startswith("APPR") else "other"
        roles[_key(word)].add(role)
        if not word.i and word.text == "Sie":
            roles["du"].add(role)
    return roles


def swapped(plain: Doc, edited: Doc) -> Iterator[str]:
    """The nouns that act in one line and are acted on in the other."""
    before, after = _roles(plain), _roles(edited)
    for word in filter(is_noun, edited):
        if {frozenset(roles.get(_key(word), ())) for roles in (before, after)} == {
            frozenset(["agent"]),
            frozenset(["patient"]),
        }:
            yield word.text


def unmatched(passive: Doc, active: Doc) -> Iterator[str]:
    """For each passive that only one line has, what the other does not give the same role."""
    roles, shared = _roles(active), passives(active)
    kept = {_key(clause.patient) for clause in shared if clause.patient is not None}
    for patient, agents in passives(passive):
        if patient is not None and _key(patient) in kept:
            continue
        own = roles.get(_key(patient), set()) if patient is not None else set()
        is_acted_on = bool(own & {"patient", "oblique"})
        acting = [roles.get(_key(agent), set()) for agent in agents]
        if patient is not None and own and not is_acted_on:
            yield patient.text
        elif not any("agent" in each for each in acting) and (not is_acted_on or not agents or acting[0]):
            yield agents[0].text if agents else "the agent"
