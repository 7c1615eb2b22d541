"""Finding verbs, clauses and subjects in a German parse (STTS tags, TIGER dependencies).

The parser was trained on newspapers and is run on machine translation, so word forms and word order back it up.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.detectors.german_verbs import PARTICIPLE_SHAPE
from fairseq_neuron_steer.language.detectors.parses import children, feature

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_SENTENCE_BREAKS = set(";:.!?")
_CLAUSE_BREAKS = _SENTENCE_BREAKS | set(",()–—-")
_LONGEST_CLAUSE = 80
_SUBJECTS = ("ich", "du", "er", "sie", "wir", "man")


def is_finite(token: Token) -> bool:
    return token.tag_.endswith(("FIN", "IMP"))


def is_participle(token: Token) -> bool:
    return token.tag_ in ("VVPP", "VAPP", "VMPP")


def is_clause_break(token: Token) -> bool:
    return token.text in _CLAUSE_BREAKS


def clause_after(word: Token) -> list[Token]:
    """Up to punctuation, or to an "und" that follows a verb."""
    rest = word.doc[word.i + 1 : word.i + _LONGEST_CLAUSE]
    goes_on = (not is_clause_break(each) and not (each.tag_ == "KON" and each.nbor(-1).tag_[0] == "V") for each in rest)
    return list(rest[: sum(itertools.takewhile(bool, goes_on))])


def joined_verbs(verb: Token) -> Iterator[Token]:
    """The later verbs that share a finite verb's subject: "sie kommt und bleibt", "weil sie kommt und hier bleibt"."""
    for word in verb.doc[verb.i + 1 : verb.i + _LONGEST_CLAUSE]:
        if word.text in _SENTENCE_BREAKS or is_finite(word) or word.tag_ == "KOUS":
            return
        if word.text in ("und", "oder") and (clause := clause_after(word)):
            other = clause[-1] if word.i == verb.i + 1 else clause[0]
            # The parser takes an object before the verb for its subject, though their numbers differ.
            subjects = [
                s for s in children(other, "sb", "ep") if (feature(s, "Number") == "Plur") == other.text.endswith("n")
            ]
            has_subject = subjects or any(each.lower_ in _SUBJECTS for each in clause[:3])
            if other.tag_ in ("VVFIN", "VAFIN", "VMFIN", "VVINF") and not has_subject and other.nbor(-1).text != "zu":
                yield from (other, *joined_verbs(other))
                return


def closing_words(verb: Token) -> list[Token]:
    """The words that stand where a participle of `verb` would, by word order alone.

    That is the end of its clause ("wurde gestern verkauft"), which may come after an inserted clause, or the place
    before a verb that is itself last ("weil es verkauft wurde").
    """
    own, *later = _stretches_after(verb)
    if not own:
        return [verb.nbor(-1)] if verb.i else []
    if own[-1].tag_.startswith("V") or children(verb, "oc", "pd"):
        return [own[-1]]
    for inserted, resumed in itertools.pairwise(filter(None, later)):
        if any(map(is_finite, inserted)) and not any(map(is_finite, resumed)):
            return [own[-1], resumed[-1]]
    return [own[-1]]


def _stretches_after(verb: Token) -> list[list[Token]]:
    """The rest of the sentence, cut at punctuation and after each group of verbs."""
    stretches: list[list[Token]] = [[]]
    for token in verb.doc[verb.i + 1 : verb.i + _LONGEST_CLAUSE]:
        if token.text in _SENTENCE_BREAKS:
            break
        current = stretches[-1]
        follows_verb = current[-1].tag_.startswith("V") if current else token.tag_ == "KON"
        if is_clause_break(token) or (follows_verb and not token.tag_.startswith("V")):
            stretches.append([])
        if not token.is_punct:
            stretches[-1].append(token)
    return stretches


def main_verb(doc: Doc) -> Token | None:
    """The finite verb of the line's first main clause, or else its first finite verb."""
    finite = [token for token in doc if is_finite(token)]
    if finite:
        return next((token for token in finite if token.dep_ == "ROOT"), finite[0])
    # The tagger takes the verb of "Die Bäcker lächeln" for an infinitive. A headline's participle is no tense.
    roots = (token for token in doc if token.dep_ == "ROOT" and token.tag_.startswith("V") and subject_of(token))
    return next((root for root in roots if not (is_participle(root) and PARTICIPLE_SHAPE.fullmatch(root.text))), None)


def subject_of(verb: Token) -> Token | None:
    subjects = children(verb, "sb") or children(verb, "ep")
    return subjects[0] if subjects else None
