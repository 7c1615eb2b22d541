"""Voice and tense: which sentences an edit concerns, and whether an edited one has what was asked for."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.case import Case, Wish
from fairseq_neuron_steer.language.checks.twins import counterpart

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_FUTURE = re.compile(r"^[^,;:\"]*(\b(will|shall|won['’]t)|['’]ll)\b", re.IGNORECASE)
BY = re.compile(r"\bby\b", re.IGNORECASE)
_NO_AGENT = re.compile(
    r"\w+day|end|time|then|now|tomorrow|%|percent|cent|[ap]\.?m\.?|\w+uary|march|april|may|ju(ne|ly)"
    r"|august|(septem|octo|novem|decem)ber"
)
_MEANS = re.compile("e?mail|post|phone|fax|hand|default|mistake|accident|date|name|size|price|type|card?|bus|train|air")
_NO_PASSIVE = re.compile(r"ha(ve|s|d|ving)|'ve|costs?|lack(s|ed)?|resemble[sd]?|last(s|ed)?|weigh(s|ed)?|got|gets?")


def _agent_passives(case: Case, wish: Wish) -> list[Token]:
    """A passive with no agent has no active."""
    marks = [word for word in case.source or () if word.lower_ == "by" and any(map(_may_act, word.rights))]
    verbs = [mark.head for mark in marks if _is_english_passive(mark.head) or _is_main_passive(mark)]
    return [verb for verb in verbs if not wish.spans or any(verb in (w, *w.ancestors) for w in case.aimed(wish))]


def _may_act(word: Token) -> bool:
    """Not a deadline, an amount or a means: "by Friday", "by 20%", "by mail"."""
    is_means = not word.n_lefts and _MEANS.fullmatch(word.text)
    return word.dep_ == "pobj" and not (word.like_num or is_means or _NO_AGENT.fullmatch(word.lower_))


def _is_main_passive(by: Token) -> bool:
    """The parser takes the participle of "Was it sent by Tom?" for an attribute of its noun."""
    is_clause = by.dep_ == "agent" and by.head.dep_ not in ("acl", "amod")
    return is_clause or (by.head.tag_ in ("VBN", "VBD") and by.doc.text.endswith("?"))


def _is_english_passive(verb: Token) -> bool:
    return any(child.dep_ == "auxpass" for child in verb.children)


def active_concern(case: Case, wish: Wish, _: str) -> bool:
    """Unless the model has made that clause active by itself."""
    clauses, count = case.grammar.clauses.passives(case.plain), sum(map(_is_english_passive, case.source or ()))
    return bool(_agent_passives(case, wish)) and (any(each.agents for each in clauses) or len(clauses) >= max(1, count))


def is_active(case: Case, wish: Wish, _: str, edited: Doc) -> bool:
    before, after = case.grammar.clauses.passives(case.plain), case.grammar.clauses.passives(edited)
    wanted = min(len(_agent_passives(case, wish)), sum(bool(each.agents) for each in before))
    return len(after) <= len(before) - max(1, wanted)


def passive_concern(case: Case, wish: Wish, _: str) -> bool:
    source = case.source or ()
    verbs = [word.head for word in source if word.dep_ == "dobj" and not word.lower_.endswith(("self", "selves"))]
    verbs = [verb for verb in verbs if any(child.dep_ == "nsubj" for child in verb.children)]
    verbs = [verb for verb in verbs if not _NO_PASSIVE.fullmatch(verb.lower_)]
    if wish.spans:
        return any(set(verbs) & {word, *word.ancestors} for word in case.aimed(wish))
    main = case.grammar.clauses.main_verb(case.plain)
    return any(verb.dep_ == "ROOT" for verb in verbs) and (
        main is None or not case.grammar.clauses.is_passive_auxiliary(main)
    )


def is_passive(case: Case, _: Wish, __: str, edited: Doc) -> bool:
    return case.grammar.clauses.count_passives(edited) > case.grammar.clauses.count_passives(case.plain)


def _aimed_verbs(case: Case, wish: Wish, doc: Doc) -> list[Token]:
    if not wish.spans:
        return [verb for verb in [case.grammar.clauses.main_verb(doc)] if verb is not None]
    clauses = [word for word in case.source or () if any(child.dep_.startswith("nsubj") for child in word.children)]
    heads = (next((each for each in (w, *w.ancestors) if each in clauses), w) for w in case.aimed(wish))
    found = (counterpart(head, clauses, list(filter(case.grammar.clauses.is_finite, doc))) for head in heads)
    return [verb for verb in found if verb is not None]


def tense_concern(case: Case, wish: Wish, value: str) -> bool:
    """Commands, futures and conditionals are left alone, and a modal gets no future."""
    verbs = [verb for verb in _aimed_verbs(case, wish, case.plain) if not case.grammar.clauses.is_command(verb)]
    if value == "future":
        return any(
            case.grammar.clauses.tense_of(verb) in ("past", "present") and not _has_modal(case, verb) for verb in verbs
        )
    other = "present" if value == "past" else "past"
    return any(case.grammar.clauses.tense_of(verb) == other for verb in verbs) and not (
        value == "past" and _FUTURE.search(case.text)
    )


def _has_modal(case: Case, verb: Token) -> bool:
    """Also behind an auxiliary: "hat kommen müssen", "a dû partir"."""
    served = [verb.head] if verb.dep_.startswith("aux") else [word for word in verb.children if word.dep_ == "oc"]
    return any(word.tag_.startswith("VM") or case.grammar.clauses.modal(word) for word in (verb, *served))


def has_tense(case: Case, wish: Wish, value: str, edited: Doc) -> bool:
    return {case.grammar.clauses.tense_of(verb) for verb in _aimed_verbs(case, wish, edited)} == {value}
