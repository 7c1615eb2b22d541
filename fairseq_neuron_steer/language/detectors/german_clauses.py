"""Finding verbs, clauses and subjects in a German parse (STTS tags, TIGER dependencies).

The parser was trained on newspapers and is run on machine translation, so word forms and word order back it up.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

WERDEN = re.compile(r"werden?|werdet|werdest|wirst|wird|w[uü]rde(n|st|t)?|worden")
HABEN = re.compile(r"hab(e|en|t|est)?|hast|hat|h[aä]tte(n|st|t)?")
SEIN = re.compile(r"bin|bist|ist|sind|seid|sei(n|en|e?st)?|war(en|st|t)?|wäre?(n|st|t)?")

_PARTICLES = (
    "ab|an|auf|aus|bei|dar|durch|ein|empor|entgegen|fest|fort|frei|her|heran|heraus|hervor|hin|hinzu|hoch|los|mit|"
    "nach|nieder|sicher|statt|teil|um|unter|vor|voran|vorbei|wahr|weg|weiter|wieder|zu|zurück|zusammen"
)
_PARTICIPLE_SHAPE = re.compile(
    rf"({_PARTICLES})?(ge|be|emp|ent|er|miss|ver|zer|über|unter|wider)\w{{2,}}(t|en)|\w+(iert|getan)|getan"
)
_CLAUSE_BREAKS = set(",;:.!?()–—-")


def is_finite(token: Token) -> bool:
    return token.tag_.endswith(("FIN", "IMP"))


def is_participle(token: Token) -> bool:
    return token.tag_ in ("VVPP", "VAPP", "VMPP")


def has_participle_shape(token: Token) -> bool:
    return _PARTICIPLE_SHAPE.fullmatch(token.text) is not None


def is_clause_break(token: Token) -> bool:
    return token.text in _CLAUSE_BREAKS


def feature(token: Token, name: str) -> str | None:
    return next(iter(token.morph.get(name, None)), None)


def children(token: Token, *relations: str) -> list[Token]:
    return [child for child in token.children if child.dep_ in relations]


def verb_chain(verb: Token) -> Iterator[Token]:
    """The participles and bare infinitives that depend on a verb: "gebaut worden sein" under "muss"."""
    for child in children(verb, "oc", "pd"):
        if is_participle(child) or (child.tag_.endswith("INF") and not children(child, "pm")):
            yield child
            yield from verb_chain(child)


def closing_word(verb: Token) -> Token | None:
    """The word where a participle that belongs to `verb` would stand, by word order alone.

    That is the last word of the clause ("wurde gestern verkauft"), or the one before a verb that is itself last
    ("weil es verkauft wurde").
    """
    doc = verb.doc
    last = verb
    for token in doc[verb.i + 1 :]:
        if is_clause_break(token) or (token.tag_ == "KON" and (last == verb or last.tag_.startswith("V"))):
            break
        if not token.is_punct:
            if last.tag_.startswith("V") and last != verb and not token.tag_.startswith("V"):
                break
            last = token
    if last != verb:
        return last
    return doc[verb.i - 1] if verb.i else None


def main_verb(doc: Doc) -> Token | None:
    """The finite verb of the line's first main clause, or else its first finite verb."""
    finite = [token for token in doc if is_finite(token)]
    return next((token for token in finite if token.dep_ == "ROOT"), finite[0] if finite else None)


def subject_of(verb: Token) -> Token | None:
    subjects = children(verb, "sb") or children(verb, "ep")
    return subjects[0] if subjects else None


def has_plural_ending(verb: Token) -> bool:
    """Whether a finite verb is in the form that goes with "wir" and "sie"."""
    word = verb.lower_
    return word in ("sind", "tun") or (word.endswith(("en", "ern", "eln")) and not word.endswith("schien"))
