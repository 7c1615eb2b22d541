"""Finding a word again in another version of its sentence."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.detectors.parses import is_noun

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token


def counterpart(word: Token, peers: Sequence[Token], others: Sequence[Token]) -> Token | None:
    """Of `others`, the one that stands where `word` does among its `peers`."""
    if len(peers) == len(others) and word in peers:
        return others[list(peers).index(word)]
    return min(others, key=lambda each: abs(each.i / len(each.doc) - word.i / len(word.doc)), default=None)


def twin_of(noun: Token, other: Doc, stem: Callable[[str], str]) -> Token | None:
    """The noun in another translation of its sentence, where it may have moved or become another word."""
    mine, theirs = list(filter(is_noun, noun.doc)), list(filter(is_noun, other))
    if same := [each for each in theirs if stem(each.text) == stem(noun.text)]:
        return counterpart(noun, [each for each in mine if stem(each.text) == stem(noun.text)], same)
    # A tagger takes many a woman's noun for an adjective or a verb: "ma meilleure amie".
    if same := [each for each in other if stem(each.text) == stem(noun.text) and each.is_lower and noun.is_lower]:
        return same[0]
    stems, their_stems = ({stem(each.text) for each in nouns} for nouns in (mine, theirs))
    gone, new = [n for n in mine if stem(n.text) not in their_stems], [n for n in theirs if stem(n.text) not in stems]
    return counterpart(noun, gone, new)
