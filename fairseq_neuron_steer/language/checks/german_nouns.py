"""German nouns: which ones name a woman or a man, and whether their articles fit them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.german_forms import ADJECTIVAL_STEMS, PLAIN_VOWELS
from fairseq_neuron_steer.language.checks.twins import twin_of
from fairseq_neuron_steer.language.detectors.german_persons import gender_by_form
from fairseq_neuron_steer.language.detectors.parses import feature, is_noun
from fairseq_neuron_steer.language.rewriting.german_people import WEAK

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

# These are adjectives, whose gender only the article shows.
_ADJECTIVAL = re.compile(rf"\w*({ADJECTIVAL_STEMS})e[rn]?")
_FEMININE_SUFFIX = re.compile(r"\w{2,}(ung|heit|keit|schaft|[st]ion|tät)")

# What each ending of an article allows: m, f, n or plural, with Nominative, Accusative, Dative or Genitive.
_ENDINGS = {"e": "fN fA pN pA", "er": "mN fD fG pG", "en": "mA pD", "em": "mD nD", "es": "nN nA mG nG", "": "mN nN nA"}
_DEFINITE = {"die": "e", "der": "er", "den": "en", "dem": "em", "das": "es", "des": "es"}
_ARTICLE = re.compile(r"(?P<stem>[mdsk]?ein|ihr|unser|eu(?:er|r)|dies|jed|welch)(?P<ending>e[mnrs]?|)")
_CONTRACTED = {"vom": "mD nD", "zum": "mD nD", "beim": "mD nD", "im": "mD nD", "am": "mD nD", "zur": "fD"}
_CASE_OF_ROLE = {"sb": "N", "oa": "A", "da": "D", "ag": "G"}
_CASE_AFTER = dict.fromkeys(["von", "mit", "bei", "zu", "aus", "nach", "seit"], "D") | dict.fromkeys(
    ["für", "durch", "gegen", "ohne"], "A"
)


def stem(word: str) -> str:
    """The same for a noun's cases, numbers and genders: Arzt, Ärzten, Ärztin."""
    plain = word.casefold().rpartition("-")[2].translate(PLAIN_VOWELS)
    return re.sub(r"(?<=...)(in|e|n|s|r)+$", "", plain)


def person_gender(noun: Token) -> str | None:
    """ "feminine" or "masculine" for a noun for people that has both forms."""
    word = noun.lower_.rpartition("-")[2]
    if not noun.text[0].isupper() or not is_noun(noun):
        return None
    if _ADJECTIVAL.fullmatch(word):
        genders = {reading[0] for reading in _readings(noun)} - {"n"}
        return "feminine" if "f" in genders and "m" not in genders else "masculine" if "m" in genders else None
    return gender_by_form(word)


def article_of(noun: Token) -> Token | None:
    """By word order, since the parser stumbles over just the phrases that are wrong."""
    for word in reversed(noun.doc[max(0, noun.i - 4) : noun.i]):
        if word.tag_ in ("ART", "PPOSAT", "PDAT", "APPRART") or _is_possessive(word):
            return word
        if word.tag_ != "ADJA":
            return None
    return None


def _is_possessive(word: Token) -> bool:
    return re.fullmatch(r"dein(e[mnrs]?)?|eure[mnrs]?", word.lower_) is not None


def _allowed_by(article: Token) -> set[str]:
    word = article.lower_
    if word in _CONTRACTED:
        return set(_CONTRACTED[word].split())
    if word in _DEFINITE:
        allowed = set(_ENDINGS[_DEFINITE[word]].split())
        return allowed - {"das": {"mG", "nG"}, "des": {"nN", "nA"}}.get(word, set())
    if (found := _ARTICLE.fullmatch(word)) is None:
        return set()
    allowed = set(_ENDINGS[found["ending"]].split())
    if found["stem"] not in ("dies", "jed", "welch") and found["ending"]:
        allowed -= {"mN", "nN", "nA"}
    return {each for each in allowed if each[0] != "p" or found["stem"] not in ("ein", "jed")}


def _cases(noun: Token) -> str:
    article = article_of(noun)
    if article is not None and article.i and article.nbor(-1).lower_ in _CASE_AFTER:
        return _CASE_AFTER[article.nbor(-1).lower_]
    return _CASE_OF_ROLE.get(noun.dep_, "NADG")


def _readings(noun: Token) -> set[str]:
    """What the article allows in the noun's place in its clause."""
    article = article_of(noun)
    return {each for each in _allowed_by(article) if each[1] in _cases(noun)} if article is not None else set()


def _forms(noun: Token, plain: Doc) -> set[str] | None:
    """The genders and cases that the noun itself can have, if that is known."""
    word = noun.lower_.rpartition("-")[2]
    gender = None if _ADJECTIVAL.fullmatch(word) else gender_by_form(word)
    twins = [each for each in plain if each.lower_ == noun.lower_]
    seen = {reading[0] for each in twins for reading in _readings(each)}
    if gender == "feminine" or _FEMININE_SUFFIX.fullmatch(word):
        genders = {"p"} if word.endswith("n") and not word.endswith(("in", "ion")) else {"f"}
    elif gender == "masculine" and (not seen or seen & {"m", "p"}):
        return _forms_of_a_man(word)
    elif seen and not _ADJECTIVAL.fullmatch(word):
        # "Fenster" and "Wagen" are their own plurals.
        genders = seen | ({"m", "n", "p"} if word.endswith(("er", "en", "el")) and seen != {"f"} else set())
    else:
        return None
    return {gender + case for gender in genders for case in "NADG"}


def _forms_of_a_man(word: str) -> set[str]:
    if word.endswith(("er", "el")):
        return {"mN", "mA", "mD", "pN", "pA", "pG"}
    if word.endswith("n") and not word.endswith(("mann", "än", "on")):
        return {"mA", "mD", "mG", "pN", "pA", "pD", "pG"}
    if word.endswith("e"):
        return {"mN"} if word.endswith(("oge", "kunde")) else {"mN", "pN", "pA", "pG"}
    return {"mG", "pN", "pA", "pD", "pG"} if word.endswith("s") else {"mN", "mA", "mD"}


def _possible(noun: Token, plain: Doc) -> set[str] | None:
    """What both the article and the noun allow, where both are known."""
    article, forms = article_of(noun), _forms(noun, plain)
    allowed = set() if article is None else _allowed_by(article)
    return allowed & forms if allowed and forms is not None else None


def _fits(noun: Token, plain: Doc, keeps_cases: bool) -> bool:
    possible, twin = _possible(noun, plain), twin_of(noun, plain, stem)
    if possible is None:
        return True
    before = None if twin is None else _possible(twin, plain)
    if twin is not None and keeps_cases and before and _governor(twin) == _governor(noun):
        return bool({each[1] for each in possible} & {each[1] for each in before})
    # The parser's roles count only against a masculine, whose article shows every case.
    is_sure = _governor(noun) or all(each[0] == "m" for each in possible)
    return any(each[1] in _cases(noun) for each in possible) if is_sure else bool(possible)


def _governor(noun: Token) -> str:
    """The preposition, if there is one."""
    article = article_of(noun)
    if article is None or article.tag_ == "APPRART":
        return "" if article is None else article.lower_
    return article.nbor(-1).lower_ if article.i and article.nbor(-1).tag_ == "APPR" else ""


def disagreements(plain: Doc, edited: Doc, keeps_cases: bool) -> Iterator[str]:
    """The phrases of `edited` whose article or relative pronoun does not fit the noun, and that `plain` lacks."""
    for noun in edited:
        following = edited[noun.i + 1 : noun.i + 2]
        if not is_noun(noun) or following.text == "-" or any(word.tag_ == "NE" for word in following):
            continue
        if (article := article_of(noun)) is not None and not _fits(noun, plain, keeps_cases):
            phrase = edited[article.i : noun.i + 1].text
            twin = twin_of(noun, plain, stem)
            if phrase.lower() not in plain.text.lower() or (
                twin is not None and _cases(twin) != _cases(noun) and not keeps_cases
            ):
                yield phrase
        forms = _forms(noun, plain)
        relative = edited[noun.i + 1 : noun.i + 3]
        if person_gender(noun) and len(relative) == 2 and relative[1].tag_ == "PRELS":
            pronoun, phrase = relative[1], edited[noun.i : noun.i + 3].text
            case = _CASE_OF_ROLE.get(pronoun.dep_, "NADG")
            fits = {each[0] for each in _allowed_by(pronoun) if each[1] in case}
            if forms and fits and not fits & {each[0] for each in forms} and phrase not in plain.text:
                yield phrase


def is_plural(noun: Token) -> bool:
    article = article_of(noun)
    # "den Verdächtigen" and "den Studenten" may be one man or several people, and the tagger mostly guesses several.
    if article is not None and article.lower_ == "den" and noun.text.endswith("en") and _is_weak(noun):
        return False
    return feature(noun, "Number") == "Plur"


def _is_weak(noun: Token) -> bool:
    forms = (noun.lower_[:-1], noun.lower_[:-2])
    return bool(_ADJECTIVAL.fullmatch(noun.lower_) or (person_gender(noun) and any(map(WEAK.search, forms))))
