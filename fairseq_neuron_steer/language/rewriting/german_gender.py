"""People in a German sentence made women or men, with the words that agree with them and nothing else."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.german_nouns import article_of, is_noun
from fairseq_neuron_steer.language.detectors.german_clauses import feature
from fairseq_neuron_steer.language.paraphrase.draft import Draft, Skip
from fairseq_neuron_steer.language.rewriting.genders import OTHER, has_pronoun
from fairseq_neuron_steer.language.rewriting.german_people import Noun, noun_of

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_CASES = "NADG"


def _table(masculine: str, feminine: str) -> dict[tuple[str, str], str]:
    rows = (("masculine", masculine), ("feminine", feminine))
    return {(gender, case): form for gender, row in rows for case, form in zip(_CASES, row.split(","), strict=True)}


_DEFINITE = _table("der,den,dem,des", "die,die,der,der")
_RELATIVE = _table("der,den,dem,dessen", "die,die,der,deren")
_LIKE_DIESER = _table("er,en,em,es", "e,e,er,er")
_LIKE_EIN = _table(",en,em,es", "e,e,er,er")
_AFTER_DER = _table("e,en,en,en", "e,e,en,en")
_AFTER_EIN = _table("er,en,en,en", "e,e,en,en")
_ALONE = _table("er,en,em,en", "e,e,er,er")
_DETERMINER = re.compile(r"(?:([mdsk]?ein|ihr|unser|eur)|(dies|jed|jen|welch|manch))(?:e[mnrs]?)?")
_CONTRACTED = {"vom": "von", "zum": "zu", "beim": "bei", "am": "an", "im": "in", "zur": "zu"}
_CONTRACTIONS = {"von dem": "vom", "zu dem": "zum", "bei dem": "beim", "zu der": "zur"}
_CASE_OF_ROLE = {"sb": "N", "pd": "N", "oa": "A", "da": "D", "ag": "G"}
_CASES_AFTER = {
    preposition: cases
    for cases, prepositions in {
        "D": "von mit bei zu aus nach seit gegenüber außer laut",
        "A": "für durch gegen ohne um",
        "AD": "an auf in über unter vor hinter neben zwischen",
        "G": "wegen trotz statt anstelle aufgrund seitens während",
    }.items()
    for preposition in prepositions.split()
}
# Pronouns of each gender, and the other English words that they may translate.
_PRONOUNS = {
    "masculine": (re.compile(r"\b([Ee]r|ihn|ihm|[Ss]eine[mnrs]?|[Ss]ein(?= [A-ZÄÖÜ]))\b"), re.compile(r"\b[Ii]ts?\b")),
    "feminine": (re.compile(r"\b(sie|ihr(e[mnrs]?)?)\b"), re.compile(r"\b(its?|the(y|m|ir)|your?)\b", re.IGNORECASE)),
}


def people(doc: Doc) -> list[Token]:
    """The nouns that have a form for a woman and one for a man."""
    return [word for word in doc if (is_noun(word) or article_of(word)) and noun_of(word.text)]


def regender(doc: Doc, nouns: Mapping[Token, bool], gender: str, source: str) -> str | None:
    draft = Draft(doc)
    try:
        for word, is_plural in nouns.items():
            if (noun := noun_of(word.text)) is None:
                return None
            (_several if is_plural else _one)(word, noun, gender, draft)
    except Skip:
        return None
    # After a noun, "der Lehrerin" may be a dative or a genitive.
    is_genitive = any(draft[word] != word.text and draft[word].endswith("s") and word.dep_ == "nk" for word in doc)
    if is_genitive and not re.search(r"\bof\b|['’]s\b", source):
        return None
    pronouns, excuses = _PRONOUNS[OTHER[gender]]
    has_changed = draft.text() != doc.text and not all(nouns.values())
    is_explained = has_pronoun(source, OTHER[gender]) or excuses.search(source)
    return None if has_changed and pronouns.search(doc.text) and not is_explained else draft.text()


def _phrase(word: Token) -> tuple[Token | None, list[Token]]:
    """The determiner and the adjectives. Word order counts first, since the parser stumbles over faulty German."""
    doc, start = word.doc, word.i
    while start and _may_precede(doc[start - 1]):
        start -= 1
    adjectives = {each for each in (*doc[start : word.i], *word.lefts) if each.tag_ == "ADJA"}
    candidates = (*doc[max(0, start - 1) : start], *(each for each in word.lefts if each.dep_ == "nk"))
    determiner = next((each for each in candidates if _is_determiner(each)), None)
    return determiner, [each for each in adjectives if determiner is None or each.i > determiner.i]


def _may_precede(word: Token) -> bool:
    joins = word.lower_ in (",", "und", "oder") and word.i and word.nbor(-1).tag_ == "ADJA"
    grades = word.tag_ in ("ADV", "ADJD") and word.nbor().tag_ == "ADJA"
    return (word.tag_ == "ADJA" and not _is_determiner(word)) or bool(joins) or grades


def _is_determiner(word: Token) -> bool:
    known = word.lower_ in (*_DEFINITE.values(), *_CONTRACTED, "das") or _DETERMINER.fullmatch(word.lower_)
    return bool(known) and word.tag_ not in ("PRELS", "PPER", "VAINF")


def _paradigm(determiner: Token | None) -> tuple[dict[tuple[str, str], str], dict[tuple[str, str], str]]:
    """The determiner's forms, and the endings of adjectives after it."""
    if determiner is None:
        return dict.fromkeys(_ALONE, ""), _ALONE
    if (found := _DETERMINER.fullmatch(determiner.lower_)) is None:
        return _DEFINITE, _AFTER_DER
    endings, adjectives = (_LIKE_EIN, _AFTER_EIN) if found[1] else (_LIKE_DIESER, _AFTER_DER)
    return {key: (found[1] or found[2]) + ending for key, ending in endings.items()}, adjectives


def _cases(word: Token, first: Token) -> str:
    """Those that the word's place allows. `first` begins its phrase."""
    before = first.nbor(-1).lower_ if first.i else ""
    if first.lower_ in _CONTRACTED:
        return "D"
    if before in _CASES_AFTER and first.nbor(-1).tag_ == "APPR":
        return _CASES_AFTER[before]
    tagged = (feature(word, "Case") or "")[:1]
    if before == "als" and first.tag_ != "ART":
        return "N"
    if re.fullmatch(r"\w*e", first.lower_) and _is_determiner(first) and _follows_subject_and_verb(first):
        return "A"
    return _CASE_OF_ROLE.get(word.dep_) or tagged or _CASES


def _follows_subject_and_verb(first: Token) -> bool:
    """As in "Der Bäcker fragt eine Kundin", where the parser often finds two subjects."""
    if first.i not in (2, 3, 4) or first.nbor(-1).tag_ != "VVFIN" or first.nbor(-1).lower_.startswith(("bl", "hei")):
        return False
    subject = first.nbor(-2)
    is_person = noun_of(subject.text) is not None or subject.lower_ in ("ich", "er", "wir", "jemand")
    return (
        is_person
        and not re.fullmatch(r"\w+[mn]", first.doc[0].lower_.removesuffix("ein"))
        and first.doc[0].tag_[:3] != "APP"
    )


def _one(word: Token, noun: Noun, gender: str, draft: Draft) -> None:
    determiner, adjectives = _phrase(word)
    forms, endings = _paradigm(determiner)
    written = "" if determiner is None else determiner.lower_
    article = {"zur": "der"}.get(written, "dem") if written in _CONTRACTED else written
    # A name of a place, as in "Berliner Arzt", has one form.
    adjectives = [each for each in adjectives if not re.fullmatch(r"[A-Z]\w+er", each.text) or not each.i]
    readings = [
        key for key in forms if forms[key] == article and all(a.text.endswith(endings[key]) for a in adjectives)
    ]
    whole = [key for key in readings if noun.form(*key, False, endings[key]) == word.text]
    cases = _cases(word, determiner or min([word, *adjectives], key=lambda each: each.i))
    if not whole or (determiner is not None and not any(case in cases for _, case in whole)):
        # The model's slips, as in "der Kunden" or "die Pathologe", are mended if the article suits the place.
        can_mend = determiner is not None and _is_role_sure(word, determiner)
        whole = [key for key in readings if key[1] in cases and can_mend] or whole
    if _has_plural_verb(word) or (determiner is None and word.i and word.nbor(-1).tag_ in ("PIAT", "ART")):
        raise Skip("not one person")
    if any(re.match("(weib|männ)lich", each.lower_) for each in adjectives):
        raise Skip("an adjective gives the gender")

    def phrase(case: str) -> tuple[str, str, str]:
        ending = endings[gender, case]
        return forms[gender, case], ending * bool(adjectives), noun.form(gender, case, False, ending)

    phrases = {phrase(case) for _, case in whole}
    if len(phrases) > 1:
        # "die" and "der" each stand for two cases.
        phrases = {phrase(case) for _, case in whole if case in cases and _is_role_sure(word, determiner)}
    if len(phrases) != 1:
        raise Skip("unsure of the case")
    new_article, ending, draft[word] = phrases.pop()
    for adjective in adjectives:
        draft[adjective] = re.sub(r"e[mnrs]?$", ending, adjective.text)
    if determiner is not None and new_article != article:
        _put_article(determiner, new_article, draft)
    for pronoun in _relative_pronouns(word):
        _agree(pronoun, gender, draft)


def _is_role_sure(word: Token, determiner: Token | None) -> bool:
    """Whether the tagger and the order of words confirm the parser. A model keeps the English order, subject first."""
    if (case := _CASE_OF_ROLE.get(word.dep_)) is None or (determiner and _follows_subject_and_verb(determiner)):
        return True
    start = max((each.i for each in word.doc[: word.i] if each.is_punct or each.tag_ == "KOUS"), default=0)
    earlier = (each for each in word.doc[start : word.i] if is_noun(each) or each.tag_ in ("PPER", "PIS"))
    is_first = all(each.dep_ in ("nk", "ag", "mo") for each in earlier)
    is_in_order = {"sb": is_first, "oa": not is_first and determiner is not None}.get(word.dep_, True)
    return is_in_order and (feature(word, "Case") or case)[0] == case


def _put_article(determiner: Token, article: str, draft: Draft) -> None:
    before = determiner.nbor(-1) if determiner.i else determiner
    if determiner.lower_ in _CONTRACTED:
        both = f"{_CONTRACTED[determiner.lower_]} {article}"
        draft.respell(determiner, _CONTRACTIONS.get(both, both))
    elif contraction := _CONTRACTIONS.get(f"{before.lower_} {article}"):
        draft.respell(before, contraction)
        draft.remove([determiner])
    else:
        draft.respell(determiner, article)


def _has_plural_verb(word: Token) -> bool:
    is_alone = not any(child.dep_ in ("cd", "cj") for child in word.children)
    opens = word.i < 3 and word.i + 1 < len(word.doc) and word.doc[0].tag_ in ("ART", "PPOSAT")
    verb = word.head if word.dep_ == "sb" else word.nbor() if opens else word
    return is_alone and verb.tag_.startswith("V") and verb.lower_.endswith(("en", "ern", "eln", "sind"))


def _relative_pronouns(word: Token) -> Iterator[Token]:
    doc = word.doc
    for pronoun in doc[word.i + 2 :]:
        if pronoun.lower_ not in _RELATIVE.values() or pronoun.tag_ not in ("PRELS", "PRELAT", "PDS", "PDAT"):
            continue
        comma = pronoun.i - (2 if pronoun.nbor(-1).tag_ == "APPR" else 1)
        clause = next((each for each in pronoun.ancestors if each.dep_ == "rc"), None)
        is_nearest = not any(map(is_noun, doc[word.i + 1 : comma])) and word.dep_ != "sb"
        if doc[comma].text == "," and (
            comma == word.i + 1 or is_nearest or (clause is not None and clause.head == word)
        ):
            yield pronoun


def _agree(pronoun: Token, gender: str, draft: Draft) -> None:
    cases = "G" if pronoun.lower_ in ("dessen", "deren") else _cases(pronoun, pronoun)
    readings = [case for (_, case), form in _RELATIVE.items() if form == pronoun.lower_]
    forms = {_RELATIVE[gender, case] for case in [case for case in readings if case in cases] or readings}
    # In "die sie kannte", either may be the subject.
    if len(forms) != 1 or (draft[pronoun] == "die" != min(forms) and pronoun.nbor().lower_ in ("sie", "die")):
        raise Skip("unsure of the relative pronoun's case")
    draft[pronoun] = forms.pop()


def _several(word: Token, noun: Noun, gender: str, draft: Draft) -> None:
    """In the plural only the noun shows the gender, and the "one" of "one of the teachers"."""
    determiner, adjectives = _phrase(word)
    first = determiner or min([word, *adjectives], key=lambda each: each.i)
    article = "" if determiner is None else determiner.lower_
    plurals = {noun.form(each, case, True, end) for each in OTHER for case in "ND" for end in ("e", "en", "er")}
    is_singular = re.fullmatch(r"de[ms]|das|ein\w*|jede\w?|[mdsk]ein|ihr|unser", article) or article in _CONTRACTED
    has_singular_verb = (
        word.dep_ == "sb" and word.head.tag_.endswith("FIN") and not word.head.lower_.endswith(("n", "sind"))
    )
    if (word.text not in plurals and not word.text.endswith(("leute", "leuten"))) or is_singular or has_singular_verb:
        raise Skip("not several people")
    if first.i and re.fullmatch(r"(k?ein|jed)e[mnrs]?", first.nbor(-1).lower_):
        raise Skip("one of several")
    if noun.gender in (gender, None):
        return
    if gender == "feminine":
        draft[word] = noun.form(gender, "N", True, "")
        return
    cases = _cases(word, first)
    is_dative = article.endswith("en") if article else cases == "D"
    if cases == "AD" and not article:
        raise Skip("unsure of the case")
    strong = "en" if is_dative else "er" if cases == "G" else "e"
    draft[word] = noun.form(gender, "D" if is_dative else "N", True, "en" if article else strong)
