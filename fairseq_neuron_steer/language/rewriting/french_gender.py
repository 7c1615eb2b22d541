"""People in a French sentence made women or men, with the words that agree with them and nothing else."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.vocabulary import wordset
from fairseq_neuron_steer.language.paraphrase.draft import Draft, Skip
from fairseq_neuron_steer.language.rewriting.french_people import BEFORE_A_VOWEL, forms_of
from fairseq_neuron_steer.language.rewriting.french_words import elides
from fairseq_neuron_steer.language.rewriting.genders import OTHER, has_pronoun

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

# For a man and for a woman before a consonant, then for each before a vowel.
_DETERMINERS = [
    row.split(",")
    for row in (
        "le,la,l',l'",
        "un,une,un,une",
        "ce,cette,cet,cette",
        "mon,ma,mon,mon",
        "ton,ta,ton,ton",
        "son,sa,son,son",
        "du,de la,de l',de l'",
        "au,à la,à l',à l'",
        "aucun,aucune,aucun,aucune",
        "quel,quelle,quel,quelle",
    )
]
_OF_ONE = {word for row in _DETERMINERS for word in row} | wordset("notre votre leur chaque")
_OF_SEVERAL = wordset("les des ces aux mes tes ses nos vos leurs plusieurs quelques")
_QUANTIFIERS = [row.split() for row in ("tous toutes", "certains certaines", "quels quelles", "nombreux nombreuses")]
_BEFORE_THE_NOUN = re.compile(
    r"(jeune|autre|même|ancien|nouve|bon|grand|petit|premi|derni|vie[iu]|be[al]|meilleur|seul|futur|princip|haut)\w{0,4}"
)
_ETRE = wordset("suis es est sommes êtes sont étais était étaient sera seront serait seraient soit soient fut été être")
_LINKING = re.compile(r"(sembl|rest|demeur|dev(ien|en|in)|para[iî]|sent)\w*")
_PRONOUNS = {"masculine": "il", "feminine": "elle"}
_IMPERSONAL = re.compile(r"\b[Ii]l (n')?(y|faut|s'agit)\b|s'il (vous|te) plaît")


def people(doc: Doc) -> list[Token]:
    """The nouns that can name a woman or a man. Without a list of them, some things are among these."""
    nouns = (word for word in doc if word.pos_ == "NOUN" or (word.i and word.nbor(-1).norm_ in _OF_ONE | _OF_SEVERAL))
    return [word for word in nouns if forms_of(word.lower_, True) and not _is_adjective_before(word)]


def regender(doc: Doc, nouns: Mapping[Token, bool], gender: str, source: str) -> str | None:
    draft = Draft(doc)
    try:
        for noun, is_plural in nouns.items():
            _change(noun, is_plural, gender, draft)
            _settle_pronouns(noun, is_plural, gender, source, draft)
    except Skip:
        return None
    return draft.text()


def _is_adjective_before(word: Token) -> bool:
    return bool(_BEFORE_THE_NOUN.fullmatch(word.lower_)) and word.i + 1 < len(word.doc) and word.nbor().is_alpha


def _change(noun: Token, is_plural: bool, gender: str, draft: Draft) -> None:
    doc, start = noun.doc, noun.i
    while start and (_is_adjective_before(doc[start - 1]) or doc[start - 1].dep_ in ("amod", "nummod")):
        start -= 1
    determiner = doc[start - 1] if start else None
    written = "" if determiner is None else determiner.norm_
    if written in (_OF_ONE if is_plural else _OF_SEVERAL):
        raise Skip("the translation has another number")
    if re.search(r"\b(un|une|chacun|chacune|aucun|aucune) (des|de \w+s)$", doc[:start].text.lower()):
        raise Skip("one of several")
    _inflect(noun, True, gender, is_plural, draft)
    quantifiers = {word for word in doc[max(0, start - 2) : noun.i] for row in _QUANTIFIERS if word.lower_ in row}
    for word in quantifiers:
        draft.respell(word, next(row for row in _QUANTIFIERS if word.lower_ in row)[gender == "feminine"])
    before = {word for word in doc[start : noun.i] if word.dep_ != "nummod" and not word.like_num}
    for word in (before | set(_agreeing(noun))) - quantifiers:
        _inflect(word, False, gender, is_plural, draft)
        if word.i + 1 == noun.i and not is_plural and elides(draft[noun].lower()):
            draft.respell(word, BEFORE_A_VOWEL.get(draft[word].lower(), draft[word].lower()))
    if determiner is not None and not is_plural:
        _put_determiner(determiner, gender, draft)


def _inflect(word: Token, is_noun: bool, gender: str, is_plural: bool, draft: Draft) -> None:
    forms = forms_of(word.lower_, is_noun)
    known = (*(forms[each, is_plural] for each in OTHER), *BEFORE_A_VOWEL.values()) if forms else ()
    if forms is None or word.lower_ not in known:
        raise Skip("an unknown word, or one of another number")
    draft.respell(word, forms[gender, is_plural])


def _put_determiner(word: Token, gender: str, draft: Draft) -> None:
    written, first = word.norm_, word
    if written in ("la", "l'") and word.i and word.nbor(-1).lower_ in ("de", "à"):
        written, first = f"{word.nbor(-1).lower_} {written}", word.nbor(-1)
    if (row := next((row for row in _DETERMINERS if written in row), None)) is None:
        return
    wanted = row[(gender == "feminine") + 2 * elides(draft[word.nbor()].lower())]
    if wanted == written:
        return
    if written.endswith("'") or wanted.endswith("'"):
        raise Skip("the model's article does not suit the next word")
    draft.remove([word])
    draft.respell(first, wanted)


def _agreeing(noun: Token) -> Iterator[Token]:
    """The adjectives and participles after the noun, those said of it, and those of its relative clauses."""
    for child in noun.rights:
        if child.dep_ in ("amod", "acl") and _is_variable(child) and not _children(child, "mark"):
            yield from _with_conjuncts(child)
        elif child.dep_ == "acl:relcl":
            openers = {word.norm_ for word in child.lefts}
            if "qui" in openers and not any(word.dep_.startswith("obl") for word in child.lefts):
                yield from _said_of_subject(child)
            elif openers & {"que", "qu'"} and _children(child, "aux:tense"):
                if _children(child, "mark", "aux:pass", "obl:arg"):
                    raise Skip("the clause may not be a relative one")
                yield child
    following = noun.doc[noun.i + 1 : noun.i + 2]
    yield from (word for word in following if word.pos_ == "ADJ" and word.head.i <= noun.i)
    if any(word.lower_ in ("lequel", "laquelle", "auquel", "lesquels", "auxquels") for word in noun.subtree):
        raise Skip("a relative pronoun shows the gender")
    if noun.dep_.startswith("nsubj") or noun.dep_ == "conj":
        if noun.dep_ == "conj" or _children(noun, "conj"):
            subject = noun.head if noun.dep_ == "conj" else noun
            if subject.dep_.startswith("nsubj") and list(_said_of_subject(subject.head)):
                raise Skip("the agreement depends on several people")
        else:
            yield from _said_of_subject(noun.head)
    elif _follows_etre(noun):
        raise Skip("a participle may agree with a subject that the parser missed")


def _follows_etre(noun: Token) -> bool:
    """Whether an unexplained form of "être" comes next."""
    words = [
        word for word in noun.doc[noun.i + 1 : noun.i + 5] if word.norm_ not in ("ne", "n'", "se", "s'", "a", "ont")
    ]
    return noun.i < 4 and noun.dep_ != "nmod" and bool(words) and words[0].lower_ in _ETRE


def _children(word: Token, *roles: str) -> list[Token]:
    return [child for child in word.children if child.dep_ in roles]


def _is_variable(word: Token) -> bool:
    is_participle = "Part" in word.morph.get("VerbForm", []) and not word.lower_.endswith("ant")
    return word.pos_ == "ADJ" or is_participle or (re.search("ée?s?$", word.lower_) is not None and word.pos_ != "NOUN")


def _with_conjuncts(word: Token) -> Iterator[Token]:
    yield word
    for other in _children(word, "conj"):
        if _is_variable(other) and not _children(other, "nsubj", "nsubj:pass", "aux:tense", "aux:pass", "cop"):
            yield other


def _said_of_subject(head: Token) -> Iterator[Token]:
    # The tagger takes "partie" in "est partie" for a noun.
    is_bare = head.pos_ == "NOUN" and not _children(head, "det", "case")
    helpers = _children(head, "cop", "aux:pass", "aux:tense", "aux")
    if any(word.lower_ in _ETRE for word in helpers) and (_is_variable(head) or head.pos_ == "VERB" or is_bare):
        is_reflexive = any(word.norm_ in ("se", "s'") for word in head.lefts)
        if is_reflexive and (_children(head, "obj", "ccomp") or re.match("demand|fait|parl|dit|rendu", head.lower_)):
            raise Skip("a reflexive participle may not agree")
        yield from _with_conjuncts(head)
    for other in _children(head, "xcomp", "conj"):
        if _children(other, "nsubj", "nsubj:pass", "expl:subj"):
            continue
        if other.dep_ == "xcomp" and _LINKING.fullmatch(head.lower_) and _is_variable(other):
            yield from _with_conjuncts(other)
        elif other.dep_ == "conj" or not _children(head, "obj", "iobj", "obl:arg"):
            yield from _said_of_subject(other)


def _settle_pronouns(noun: Token, is_plural: bool, gender: str, source: str, draft: Draft) -> None:
    """Change the pronoun of "Le juge est-il là ?", and give up where another may stand for the noun."""
    doc, old = noun.doc, _PRONOUNS[OTHER[gender]] + "s" * is_plural
    pronouns = [word for word in doc if word.lower_.lstrip("-t") in (old, "eux" if old == "ils" else old)]
    for word in pronouns:
        if "-" in word.text + doc[word.i - 1].text:
            if noun.i < word.i and not noun.dep_.startswith("nsubj") and noun.dep_ != "nmod":
                raise Skip("the parser missed the subject")
            if noun.i < word.i and noun.dep_ != "nmod":
                draft[word] = word.text.replace(old, _PRONOUNS[gender] + "s" * is_plural)
        elif not _IMPERSONAL.search(doc.text) and (is_plural or not has_pronoun(source, OTHER[gender])):
            raise Skip("a pronoun may stand for the noun")
