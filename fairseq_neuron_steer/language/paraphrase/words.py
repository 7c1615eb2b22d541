"""Forms of English words: inflection, pronoun case and articles."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

import lemminflect

from fairseq_neuron_steer.language.checks.vocabulary import wordset as wordset

if TYPE_CHECKING:
    from spacy.tokens import Token

# A row is one pronoun as subject, object and possessive.
_PRONOUNS = [
    ("I", "me", "my"),
    ("we", "us", "our"),
    ("you", "you", "your"),
    ("he", "him", "his"),
    ("she", "her", "her"),
    ("it", "it", "its"),
    ("they", "them", "their"),
]
SUBJECT_FORM = {row[1]: row[0] for row in _PRONOUNS} | {"’em": "they", "'em": "they"}
OBJECT_FORM = {row[0].lower(): row[1] for row in _PRONOUNS}
POSSESSIVE_FORM = {row[0].lower(): row[2] for row in _PRONOUNS}

_FULL_FORM = {"ca": "can", "wo": "will", "sha": "shall", "'ll": "will", "'ve": "have", "'re": "are", "'m": "am"}
# Where lemminflect's first form is not the usual one.
_USUAL_FORM = {
    ("bear", "VBN"): "borne",
    ("bid", "VBD"): "bid",
    ("broadcast", "VBD"): "broadcast",
    ("forecast", "VBD"): "forecast",
    ("light", "VBN"): "lit",
    ("quit", "VBN"): "quit",
    ("wake", "VBN"): "woken",
    ("person", "NNS"): "people",
}
_VOWEL_SOUND = re.compile(r"(?!uni[^mn]|us[aeu]|ut[ei]|ur[aei]|eu|one\b|once|ukr)[aeiou]|hour|honest|hono|heir")
_REMEMBERED_WORDS = 20_000


@lru_cache(maxsize=_REMEMBERED_WORDS)
def forms(lemma: str, tag: str) -> tuple[str, ...]:
    """The dictionary's forms of a lemma for a Penn Treebank tag, the usual one first. Empty for an unknown word."""
    listed = lemminflect.getInflection(lemma, tag, inflect_oov=False)
    usual = _USUAL_FORM.get((lemma, tag))
    return (usual, *listed) if usual else listed


def inflect(lemma: str, tag: str) -> str:
    """The usual form; an unknown word is taken to be regular."""
    return (forms(lemma, tag) or lemminflect.getInflection(lemma, tag) or (lemma,))[0]


@lru_cache(maxsize=_REMEMBERED_WORDS)
def lemmas(word: str, upos: str | None = None) -> tuple[str, ...]:
    """The lemmas that a lower-case word can have, in one word class or in any."""
    return tuple(lemma for found in lemminflect.getAllLemmas(word, upos).values() for lemma in found)


def verb_lemma(verb: Token) -> str:
    """The lemma that the dictionary and the tag agree on: "found" as a past tense is "find"."""
    word = full_form(verb)
    fitting = [lemma for lemma in lemmas(word, "VERB") if word in forms(lemma, verb.tag_)] or lemmas(word, "VERB")
    return verb.lemma_.lower() if not fitting or verb.lemma_.lower() in fitting else fitting[0]


def full_form(token: Token) -> str:
    """In lower case, with a contraction spelt out."""
    word = token.lower_.replace("’", "'")
    perfect = token.dep_ == "aux" and token.head.tag_ in {"VBN", "VBD"}
    if word == "'s":
        return "has" if perfect else "is"
    if word == "'d":
        siblings = [child.lower_ for child in token.head.children if child.dep_ in {"aux", "auxpass"}]
        return "had" if perfect and not {"have", "be"} & set(siblings) else "would"
    return "not" if word == "n't" else _FULL_FORM.get(word, word)


def mid_sentence(token: Token) -> str:
    """How a sentence's first word is written anywhere else."""
    word = token.text
    is_name = token.tag_ in {"NNP", "NNPS"} and not (token.dep_ == "nsubj" and word in {"Police", "Researchers"})
    if word == "I" or is_name or word[1:] != word[1:].lower():
        return word
    is_common = token.pos_ not in {"NOUN", "ADJ", "PROPN"} or token.is_stop or token.like_num or lemmas(word.lower())
    return word.lower() if is_common or word in {"Pro", "Anti", "Non", "Ex", "Co"} else word


def indefinite_article(following: str) -> str:
    if following[:2].isupper():
        return "an" if following[0] in "AEFHILMNORSX" and (len(following) < 4 or following[0] in "AEIO") else "a"
    return "an" if _VOWEL_SOUND.match(following.lower()) or re.match(r"8|1[18]\b", following) else "a"


def adjective_of(adverb: Token) -> str | None:
    word = adverb.lower_
    if word in {"late", "early"}:
        return word
    if not word.endswith("ly") or word in {"only", "hardly", "really", "nearly", "simply"}:
        return None
    stems = (word[:-2], word[:-3] + "y", word[:-1] + "e", word[:-4])
    return next((stem for stem in stems if stem in lemmas(stem, "ADJ")), None)


def possessive(phrase: str) -> str:
    return phrase + ("'" if phrase.endswith("s") else "'s")
