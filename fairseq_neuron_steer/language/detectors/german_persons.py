"""German nouns for people, whose form tells their gender whatever article a translation gave them."""

from __future__ import annotations

import re
from functools import lru_cache

from fairseq_neuron_steer.language.checks.vocabulary import with_umlaut, zipf

_WOMAN = re.compile(r"\w*(frau(en)?|schwestern?|m[uü]tter|t[oö]chter|damen?|hebammen?)")
_MAN = re.compile(r"\w*(mann(es)?|männern?|v[aä]ter|br[uü]der|herr(en|n)?)")
_NO_PERSON = re.compile(r"\w*zeug(e?s)?|(flug|fahr|werk|spiel)zeugen?|hund(e[ns]?)?")
_AGENT_SUFFIX = re.compile(r"\w{2,}(er|ist|ent|ant|eur|or|log|at|är|ekt|graf|eut)")


@lru_cache(4096)
def gender_by_form(noun: str) -> str | None:
    """ "feminine" or "masculine", in any case and number, for a noun that has both forms."""
    word = noun.lower().rpartition("-")[2]
    if _NO_PERSON.fullmatch(word):
        return None
    if _WOMAN.fullmatch(word) or ((found := re.fullmatch(r"(\w+?)in(nen)?", word)) and _takes_in(found[1])):
        return "feminine"
    bases = {word, *(word.removesuffix(ending) for ending in ("e", "n", "s", "en", "es", "er"))}
    forms = (form for base in bases for form in (base, *with_umlaut(base)))
    return "masculine" if _MAN.fullmatch(word) or any(map(_takes_in, forms)) else None


def _takes_in(base: str) -> bool:
    """Whether this, or the last part of it, makes a woman's noun with -in. "Termin" has no "Terminnen"."""
    for start in (0, *range(3, len(base) - 3)):
        last = base[start:]
        has_plural = zipf(f"{last}innen", "de") or (not start and _AGENT_SUFFIX.fullmatch(last))
        if len(last) > 3 and zipf(f"{last}in", "de") and has_plural:
            return True
    return False
