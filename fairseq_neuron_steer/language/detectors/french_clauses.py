"""Finding verbs, clauses and subjects in a French parse (Universal Dependencies).

The parser has seen few questions and commands and hardly any "tu", so word forms and word order back it up.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.vocabulary import wordset, zipf
from fairseq_neuron_steer.language.detectors.french_verbs import AVOIR, ETRE, PARTICIPLE_SHAPE
from fairseq_neuron_steer.language.detectors.parses import children, feature, neighbour

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

SUBJECT_PRONOUNS = {"je", "j'", "tu", "il", "elle", "on", "nous", "vous", "ils", "elles", "ce", "c'", "ça", "cela"}
# What may stand between a subject and its verb.
CLITICS = wordset("ne n' me m' te t' se s' le la les l' lui leur y en nous vous")
_ONLY_SUBJECTS = {"je", "j'", "tu", "il", "on", "ils", "c'"}
_ONLY_BEFORE_VERBS = {"ne", "n'", "me", "m'", "te", "t'", "se"}
_SURELY_FINITE = re.compile(r"suis|es|êtes|sont|étai(s|t|ent)|ser(a|ont|ait|aient)|fut|furent|ai|a|avez|avons|ont|vont")
_FINITE_SHAPE = re.compile(r"\w*([^r]e|[^aeiou]re|[sdtxa]|ai|ez|[aeou]re)")
_NOT_VERBS = {"pas", "plus", "jamais", "rien", "vous", "nous", "les", "le", "la", "ne", "me", "te", "se", "que", "de"}
_ADVERBS = wordset("pas plus jamais rien tout tous toutes bien déjà toujours que qu' donc même beaucoup eux-mêmes")
_SUBORDINATE = ("advcl", "acl", "acl:relcl", "ccomp", "csubj")
_SENTENCE_ENDS = {".", "!", "?", ":", ";", "…", "..."}
_LONGEST_INSERTION = 8


def pronoun(token: Token) -> str:
    """The word without the hyphen that joins it to its verb: "il" for "-t-il"."""
    return token.norm_.rpartition("-")[2] if token.norm_.startswith("-") else token.norm_


def is_joined(token: Token) -> bool:
    return token.text.startswith("-") and len(token) > 1


def before_clitics(verb: Token) -> tuple[Token | None, list[str]]:
    """The small words right before a verb, and the word before those."""
    start = verb.i
    while start and verb.doc[start - 1].norm_ in CLITICS:
        start -= 1
    return verb.doc[start - 1] if start else None, [word.norm_ for word in verb.doc[start : verb.i]]


def opens_clause(verb: Token) -> bool:
    before, _ = before_clitics(verb)
    return before is None or before.is_punct or before.is_space or before.norm_ in ("alors", "donc", "puis", "plaît")


def is_finite(token: Token) -> bool:
    word = token.norm_
    if word in _NOT_VERBS or not word.replace("-", "").isalpha() or is_joined(token):
        return False
    if neighbour(token, 1).startswith("-") and is_joined(token.nbor()):
        return True
    before, clitics = before_clitics(token)
    follows_subject = before is not None and before.norm_ in _ONLY_SUBJECTS
    if _SURELY_FINITE.fullmatch(word) and (token.is_lower or token.pos_ in ("AUX", "VERB")):
        return True
    if follows_subject and _FINITE_SHAPE.fullmatch(word) and word not in SUBJECT_PRONOUNS | CLITICS:
        return True
    if word == "est":
        return token.pos_ in ("AUX", "VERB") or (token.is_lower and neighbour(token, -1) not in ("l'", "côte"))
    if word.endswith("ez"):
        return (token.is_lower or opens_clause(token)) and _has_infinitive(word[:-2])
    if feature(token, "VerbForm") == "Fin":
        return not word.endswith(("é", "ée", "és", "ées", "er", "ir", "ant"))
    is_called_for = bool(_ONLY_BEFORE_VERBS.intersection(clitics)) and not word.endswith(("re", "ant"))
    return is_called_for and _FINITE_SHAPE.fullmatch(word) is not None


def _has_infinitive(stem: str) -> bool:
    return stem not in ("ch", "ass", "n", "r") and max(zipf(stem + end, "fr") for end in ("ent", "ont", "ons")) > 0


def following(verb: Token) -> Iterator[Token]:
    """The words after an auxiliary, without the pronouns, adverbs and insertions that may come before its verb."""
    rest, at = verb.doc[verb.i + 1 :], 0
    while at < len(rest):
        word = rest[at]
        if word.text == ",":
            insertion = rest[at + 1 : at + _LONGEST_INSERTION]
            end = next((each for each in insertion if each.text == "," or is_finite(each)), None)
            if end is None or end.text != ",":
                return
            at += end.i - word.i
        elif not (is_joined(word) or word.is_quote or word.is_space or _is_adverb(word)):
            yield word
        at += 1


def _is_adverb(word: Token) -> bool:
    return word.norm_ in _ADVERBS or (word.pos_ == "ADV" and not word.norm_.endswith(("é", "ée", "és", "ées")))


def participle_of(auxiliary: Token) -> Token | None:
    """The participle that a form of "avoir" or "être" goes with, by word order or else by the parse."""
    if not (AVOIR.fullmatch(auxiliary.norm_) or ETRE.fullmatch(auxiliary.norm_)):
        return None
    word = next(following(auxiliary), None)
    if word is not None and _is_participle(word, after_avoir=not ETRE.fullmatch(auxiliary.norm_)):
        return word
    head = auxiliary.head
    if auxiliary.dep_ not in ("aux:tense", "aux:pass") or head.i < auxiliary.i or not _is_participle(head, False):
        return None
    between = auxiliary.doc[auxiliary.i + 1 : head.i]
    return None if any(map(is_finite, between)) else next((each for each in between if each.norm_ == "été"), head)


def _is_participle(word: Token, after_avoir: bool) -> bool:
    if not (PARTICIPLE_SHAPE.fullmatch(word.norm_.rpartition("-")[2]) or word.norm_ in ("eu", "joué")):
        return False
    if word.pos_ in ("VERB", "AUX") or word.norm_ == "été":
        return not word.norm_.endswith("ie") or feature(word, "VerbForm") == "Part"
    return word.pos_ in ("ADJ", "NOUN") and word.is_lower and after_avoir and word.norm_.endswith(("é", "i", "u"))


def main_verb(doc: Doc) -> Token | None:
    """The finite verb of the line's first main clause, or else its first finite verb."""
    finite = [token for token in doc if is_finite(token) and not _is_formula(token)]
    first = [verb for verb in finite if verb.sent == finite[0].sent]
    roots = (verb for verb in first if predicate(verb).dep_ == "ROOT" and not _follows_conjunction(verb))
    free = (verb for verb in first if predicate(verb).dep_ not in _SUBORDINATE and not _follows_conjunction(verb))
    return next(roots, None) or next(free, None) or next(iter(finite), None)


def _follows_conjunction(verb: Token) -> bool:
    before, _ = before_clitics(verb)
    if before is not None and before.norm_ in SUBJECT_PRONOUNS:
        return neighbour(before, -1) in ("si", "s'", "quand", "lorsque", "lorsqu'", "dont", "où")
    return before is not None and before.norm_ == "qui" and before.i > 0


def _is_formula(verb: Token) -> bool:
    """The verbs of "est-ce que" and "s'il vous plaît" head no clause."""
    asks = neighbour(verb, 1) == "-ce" and neighbour(verb, 2) in ("que", "qu'", "qui")
    return asks or (verb.norm_ in ("plaît", "plait") and neighbour(verb, -3) == "s'")


def predicate(verb: Token) -> Token:
    """The word that an auxiliary or a copula serves, on which the clause's other words hang."""
    return verb.head if verb.dep_.startswith(("aux", "cop")) else verb


def subject_of(verb: Token) -> Token | None:
    before, clitics = before_clitics(verb)
    if before is not None and before.norm_ in SUBJECT_PRONOUNS:
        return before
    parsed = [word for word in children(predicate(verb), "nsubj", "nsubj:pass", "expl:subj") if not is_joined(word)]
    parsed = [word for word in parsed if word.norm_ not in CLITICS - {"nous", "vous"}]
    if clitics[:1] == [{"ez": "vous", "es": "vous", "ns": "nous"}.get(verb.norm_[-2:])] and not parsed:
        return verb.nbor(-len(clitics))
    if parsed:
        return parsed[0]
    if neighbour(verb, 1).startswith("-") and pronoun(verb.nbor()) in SUBJECT_PRONOUNS:
        return verb.nbor()
    return next((word for word in verb.sent if word.i < verb.i and word.dep_ in ("nsubj", "nsubj:pass", "ROOT")), None)
