"""Who does what to whom in a German parse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.german_nouns import is_noun, stem
from fairseq_neuron_steer.language.checks.grammar import Passive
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
        "er ihn ihm sie ihr ihnen es das dies davon dadurch",
        "jemand jemandem jemanden",
        "niemand niemandem niemanden",
        "wer wen wem",
    )
    for form in forms.split()
}


def passives(doc: Doc) -> list[Passive]:
    """Each clause with a werden passive, and each state that names an agent: "ist von Bäumen umgeben"."""
    clauses = {}
    for token in doc:
        is_state = SEIN.fullmatch(token.lower_) and any(
            is_participle(word) and any(each.lower_ in _BY for each in (*word.children, *token.children))
            for word in children(token, "pd", "oc")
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
        # Where the words around a noun are the same, it is the parser that has changed its mind.
        if word.i > 1 and edited[word.i - 2 : word.i + 2].text in plain.text:
            continue
        if {frozenset(roles.get(_key(word), ())) for roles in (before, after)} == {
            frozenset(["agent"]),
            frozenset(["patient"]),
        }:
            yield word.text


def unmatched(passive: Doc, active: Doc) -> Iterator[str]:
    """For each passive that only one line has, the words whose role differs in the other; "" for no agent."""
    roles, shared = _roles(active), passives(active)
    kept = {clause.patient and _key(clause.patient) for clause in shared}
    for patient, agents in passives(passive):
        if (patient and _key(patient)) in kept:
            continue
        if patient is None or patient.tag_ == "PRELS":
            own, place = set(), None
        else:
            own, place = roles.get(_key(patient), set()), _find(patient, active)
        is_in_order = any(_comes_first(_find(agent, active), roles, place) for agent in agents[:1])
        if (
            place is not None
            and patient is not None
            and (_has_joined(place, patient) or (own == {"agent"} and not is_in_order))
        ):
            yield patient.text
        elif not agents:
            yield ""
        elif acted_on := [
            a.text for a in agents[1:] if a.head.dep_ == "sbp" and "agent" not in roles.get(_key(a), {"agent"})
        ]:
            yield acted_on[0]
        elif is_in_order or any("agent" in roles.get(_key(agent), ()) for agent in agents):
            continue
        elif _find(agents[0], active) is not None or "patient" not in own:
            yield agents[0].text


def _find(word: Token, other: Doc) -> Token | None:
    return next((each for each in other if each.tag_ != "ART" and _key(each) == _key(word)), None)


def _has_joined(word: Token, patient: Token) -> bool:
    """Whether it has become the name of another noun: "die Gruppe Peter"."""
    follows_noun = word.i > 0 and word.nbor(-1).tag_ == "NN" and word.tag_ == "NE"
    return follows_noun and word.head == word.nbor(-1) and f"{word.nbor(-1)} {word}" not in patient.doc.text


def _comes_first(agent: Token | None, roles: dict[str, set[str]], patient: Token | None) -> bool:
    """Where no article shows a case, the parser guesses. A reader takes the first of two for the subject."""
    if agent is None or patient is None or agent.i > patient.i or agent.head.tag_ == "APPR" or agent.dep_ == "ag":
        return False
    return "patient" not in roles.get(_key(agent), ()) and not any(
        word.lower_ in ("der", "er") for word in (patient, *patient.lefts)
    )
