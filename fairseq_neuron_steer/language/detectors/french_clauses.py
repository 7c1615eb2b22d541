"""Finding verbs, clauses and subjects in a French parse (Universal Dependencies).

The parser has seen few questions and commands and hardly any "tu", so word forms and word order back it up.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.vocabulary import wordset
from fairseq_neuron_steer.language.detectors.french_verbs import AVOIR, ETRE, PARTICIPLE_SHAPE, is_verb_form
from fairseq_neuron_steer.language.detectors.parses import children, feature, is_noun, neighbour

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span, Token

SUBJECT_PRONOUNS = {"je", "j'", "tu", "il", "elle", "on", "nous", "vous", "ils", "elles", "ce", "c'", "ça", "cela"}
# What may stand between a subject and its verb.
CLITICS = wordset("ne n' me m' te t' se s' le la les l' lui leur y en nous vous")
_ONLY_SUBJECTS = {"je", "j'", "tu", "il", "on", "ils", "c'"}
_ONLY_BEFORE_VERBS = {"ne", "n'", "me", "m'", "te", "t'", "se"}
_SURELY_FINITE = re.compile(
    r"suis|es|êtes|sont|ét(ai[st]|aient|ions|iez)|ser(a|ont|ait|aient)|fut|furent|ai|a|avez|avons|ont|vont"
)
_FINITE_SHAPE = re.compile(r"\w*([^r]e|[^aeiou]re|[sdtxa]|ai|ez|[aeou]re)")
_NOT_VERBS = {"pas", "plus", "jamais", "rien", "vous", "nous", "les", "le", "la", "ne", "me", "te", "se", "que", "de"}
_ADVERBS = wordset("pas plus jamais rien tout tous toutes bien déjà toujours que qu' donc même beaucoup eux-mêmes")
_SUBORDINATE = ("advcl", "acl", "acl:relcl", "ccomp", "csubj")
_NO_VERBS_IN_EZ = wordset("chez assez nez rez")
_BEFORE_NOUNS = wordset("un une des du au aux cette ces mon ton son ma ta sa mes tes ses notre votre nos vos leurs")
_HEADS_OF_PHRASES = wordset("celui celle ceux celles chacun chacune certains certaines beaucoup personne tout")
_CONJUNCTIONS = wordset("si s' quand lorsque lorsqu' dont où puisque puisqu' que qu' comme")
# These may stand between an auxiliary and its participle, with no commas.
_ADVERBIAL = re.compile(
    r"(en (revanche|effet|outre|fait|partie|général|tout cas|grande partie)|(de|à) nouveau|par (ailleurs|la suite)"
    r"|d' (ailleurs|abord)|quant à \w+|pour (sa|leur) part|sans (doute|cesse)|tout (de même|de suite|à fait|d' abord)"
    r"|à (peine|présent|son tour|l' origine|la fois)|un peu|(lui|elle) aussi)(?= )"
)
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


def _sentence(word: Token) -> Span:
    """By punctuation, since the parser cuts a sentence wherever it loses its way."""
    ends = [each.i + 1 for each in word.doc if each.text in (".", "!", "?", ";")]
    start = max((end for end in ends if end <= word.i), default=0)
    return word.doc[start : min((end for end in ends if end > word.i), default=len(word.doc))]


def is_finite(token: Token) -> bool:
    return _shows_as_finite(token) or (_may_be_missed_verb(token) and token == _missed_verb(_sentence(token)))


def _shows_as_finite(token: Token) -> bool:
    word = token.norm_
    if word in _NOT_VERBS or not word.replace("-", "").isalpha() or is_joined(token):
        return False
    if neighbour(token, 1).startswith("-") and is_joined(token.nbor()):
        return True
    before, clitics = before_clitics(token)
    if _SURELY_FINITE.fullmatch(word) and (token.is_lower or token.pos_ in ("AUX", "VERB")):
        return True
    if word == "est":
        return token.pos_ in ("AUX", "VERB") or (token.is_lower and neighbour(token, -1) not in ("l'", "côte"))
    if word.endswith("ez"):
        is_name = not token.is_lower and (
            not opens_clause(token) or token.doc[token.i + 1 : token.i + 2].text.istitle()
        )
        return not is_name and word not in _NO_VERBS_IN_EZ and is_verb_form(word)
    if before is not None and before.norm_ in _ONLY_SUBJECTS and word not in SUBJECT_PRONOUNS | CLITICS:
        return _FINITE_SHAPE.fullmatch(word) is not None
    if feature(token, "VerbForm") == "Fin":
        is_name = token.is_title and not opens_clause(token)
        return not (is_name or word.endswith(("é", "ée", "és", "ées", "er", "ir", "ant")) or _is_governed(token))
    is_called_for = bool(_ONLY_BEFORE_VERBS.intersection(clitics)) and not word.endswith(("re", "ant"))
    return is_called_for and _FINITE_SHAPE.fullmatch(word) is not None


def _is_governed(word: Token) -> bool:
    """Whether what stands before it makes it a noun or a participle."""
    before = neighbour(word, -1)
    return before in _BEFORE_NOUNS or (before in ("a", "ont", "ai", "avez", "avons", "été") and word.norm_[-1] in "ts")


def _may_be_missed_verb(word: Token) -> bool:
    """The tagger takes the verb of "Le taux atteint 50 %" for a participle, and that of "Elle lutte" for a noun."""
    if not word.i or not word.is_lower or word.pos_ not in ("NOUN", "ADJ", "VERB", "ADV", "PROPN"):
        return False
    before, clitics = before_clitics(word)
    if before is None or _is_governed(word) or before.pos_ in ("ADP", "AUX", "DET", "CCONJ") or clitics == ["en"]:
        return False
    is_followed = word.i + 1 == len(word.doc) or word.nbor().pos_ not in ("ADJ", "AUX", "CCONJ")
    return is_followed and word.norm_ not in _NOT_VERBS and is_verb_form(word.norm_) and not _shows_as_finite(before)


def _missed_verb(sentence: Span) -> Token | None:
    """In a sentence with no other main verb, the likeliest one."""
    if any(_shows_as_finite(word) and not _follows_conjunction(word) and not _is_formula(word) for word in sentence):
        return None
    verbs = (word for word in sentence if _may_be_missed_verb(word) and not _shows_as_finite(word))
    return max(verbs, key=_signs_of_a_verb, default=None)


def _signs_of_a_verb(word: Token) -> int:
    has_object = word.i + 1 < len(word.doc) and word.nbor().pos_ in ("DET", "NUM", "ADV")
    return 2 * (word.pos_ == "VERB") + 2 * has_object + (word.dep_ == "ROOT") - (word.nbor(-1).norm_ in CLITICS)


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
        elif adverbial := _ADVERBIAL.match(" ".join(each.norm_ for each in rest[at : at + 5])):
            at += adverbial[0].count(" ")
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
    is_open = (
        word.pos_ in ("ADJ", "NOUN", "ADV", "X") and word.is_lower and word.norm_ not in ("lieu", "peu", "ici", "aussi")
    )
    return is_open and after_avoir and word.norm_.endswith(("é", "i", "u", "it", "is"))


def main_verb(doc: Doc) -> Token | None:
    """The finite verb of the line's first main clause, or else its first finite verb."""
    finite = [token for token in doc if is_finite(token) and not _is_formula(token)]
    first = [verb for verb in finite if verb.i < _sentence(finite[0]).end]
    free = [verb for verb in first if not _follows_conjunction(verb)]
    roots = (verb for verb in free if predicate(verb).dep_ == "ROOT")
    others = (verb for verb in free if predicate(verb).dep_ not in _SUBORDINATE)
    return next(itertools.chain(roots, others, free, finite), None)


def _follows_conjunction(verb: Token) -> bool:
    before, clitics = before_clitics(verb)
    if before is not None and before.norm_ in SUBJECT_PRONOUNS:
        return neighbour(before, -1) in _CONJUNCTIONS and neighbour(before, -2) != "-ce"
    if before is None or neighbour(before, -1) == "-ce":
        return False
    return before.i > 0 and (before.norm_ == "qui" or (before.norm_ in _CONJUNCTIONS and bool(clitics)))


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
    ending = {"nous": ("ons", "mes"), "vous": ("ez", "tes")}.get(clitics[0] if clitics else "", ())
    if verb.norm_.endswith(ending) and not neighbour(verb, 1).startswith("-"):
        return verb.nbor(-len(clitics))
    parsed = children(predicate(verb), "nsubj", "nsubj:pass", "expl:subj")
    parsed = [word for word in parsed if not is_joined(word) and word.norm_ not in CLITICS]
    if direct := [word for word in parsed if not _is_oblique(word)]:
        return direct[0]
    if neighbour(verb, 1).startswith("-") and pronoun(verb.nbor()) in SUBJECT_PRONOUNS:
        return verb.nbor()
    return _subject_by_order(verb) or next(iter(parsed), None)


def _subject_by_order(verb: Token) -> Token | None:
    """The first noun before the verb that no preposition leads, or else one behind it: "Puis vient le pliage"."""
    for word in verb.doc[_sentence(verb).start : verb.i]:
        if (is_noun(word) or word.norm_ in _HEADS_OF_PHRASES) and not _is_oblique(word):
            return word
    is_inverted = not opens_clause(verb) or before_clitics(verb)[1][:1] in (["se"], ["s'"])
    after = (word for word in verb.doc[verb.i + 1 : verb.i + 6] if is_noun(word) and not _is_oblique(word))
    return next(after, None) if is_inverted and verb.i else None


def _is_oblique(noun: Token) -> bool:
    """Whether a preposition leads the phrase. "Des" and "de" may as well be articles."""
    words = noun.doc[: noun.i]
    while words and words[-1].pos_ in ("ADJ", "NUM", "NOUN", "PROPN"):
        words = words[:-1]
    while words and words[-1].pos_ == "DET":
        words = words[:-1]
    return bool(words) and words[-1].pos_ == "ADP" and (len(words) > 1 or words[0].norm_ not in ("de", "d'", "des"))
