"""The forms of a German noun for people, for a woman and for a man."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache

from fairseq_neuron_steer.language.checks.german_forms import ADJECTIVAL_STEMS, PLAIN_VOWELS
from fairseq_neuron_steer.language.checks.vocabulary import with_umlaut, zipf

# Declined as adjectives are. A woman is a "Beamtin", though.
_ADJECTIVAL = re.compile(rf"(.*(?:{ADJECTIVAL_STEMS}|beamt))e[mnr]?")
_PAIRS = {"krankenschwester": "krankenpfleger", "zauberin": "zauberer", "botin": "bote", "erbin": "erbe"}
_MAN_OR_WOMAN = re.compile(
    r"(.*(?:geschäfts|kauf|fach|feuerwehr|kamera|ob))(?:mann(?:e?s)?|männern?|leuten?|frau(?:en)?)"
)
# Word lists have a feminine of some of these, but nobody needs it.
_ONE_FORM = re.compile(
    r".*(gast|gäst|mensch|glied|opfer|star|fan|vorstand|vorständ|boss|kind|person|zeug(?<!^zeug)(?<!nzeug)(?<!tzeug)|"
    r"herr|mann|männ|vater|bruder|term|medi[zc]|masch|rout|kab|fall|hund|geist|könig|gott|gött|ober|lieb|partei)"
)
_WITH_UMLAUT = re.compile(r"(ärzt|anwält|köch|bäuer|französ|jüd|(?<!app)(?<!okr)(?<!kand)(?<!pi)rät)$")
_WITH_E = re.compile(
    r"(kund|kolleg|expert|[lg]og|zeug|türk|russ|brit|chines|franzos|jud|griech|schwed|gatt|bot|erb|genoss|gehilf|"
    r"insass|lai|sklav|schütz|komplic?z|rival|lots|matros|noviz|ahn|^pat|^pol|^ir|^dän)$"
)
WEAK = re.compile(
    r"(ent|[ae]n[td]|ist|(?<!r)at|krat|et|ot|ekt|gra(f|ph)|urg|yst|[ae]ut|nom|soph|held|ad|it|ast|ik|rut)$"
)
_WEAK_IN_N = re.compile(r"(nachbar|(?<![a-z]{3})bauer)$")
_AGENT = re.compile(r"\w{3,}(er|ist|ent|ant|eur|or|log|är|eut|yst|graf|krat)")
_SHORTEST = 4


@dataclass(frozen=True)
class Noun:
    """Both are nominative singular. An adjectival noun has its stem as `man`."""

    man: str
    woman: str | None
    # That of the word as it was found, if it shows one.
    gender: str | None
    is_adjectival: bool = False

    def form(self, gender: str, case: str, is_plural: bool, adjective_ending: str) -> str:
        if gender == "feminine" and self.woman:
            plural = "nen" if self.woman.endswith("in") else "n" if self.woman.endswith("er") else "en"
            return self.woman + plural * is_plural
        if self.is_adjectival:
            return self.man + adjective_ending
        word = self.man.lower()
        if word.endswith("e") or _WEAK_IN_N.search(word):
            return self.man + "n" * (is_plural or case != "N")
        if WEAK.search(word) and not word.endswith("freund"):
            return self.man + "en" * (is_plural or case != "N")
        if not is_plural:
            return self.man + ("" if case != "G" else "es" if word.endswith(("zt", "mann")) else "s")
        plural = self._plural()
        return plural + "n" * (case == "D" and not plural.endswith(("n", "s")))

    def _plural(self) -> str:
        if self.man.endswith("mann"):
            return self.man.removesuffix("mann") + "männer"
        if self.man.endswith(("ier", "eur")) or not self.man.lower().endswith(("er", "el", "or", "chef")):
            return f"{(self.woman or '').removesuffix('in')}e"
        return self.man + {"r": "en" * self.man.endswith("or"), "f": "s", "l": ""}[self.man[-1]]


@lru_cache(8192)
def noun_of(word: str) -> Noun | None:
    """None unless the word, in any case and number, names people and has a form for each gender."""
    before, hyphen, last = word.rpartition("-")
    found = _in_lower_case(last.lower()) if last[:1].isupper() else None
    if found is None:
        return None
    man, woman = (form and before + hyphen + form.capitalize() for form in (found.man, found.woman))
    return Noun(str(man), woman, found.gender, found.is_adjectival)


def _in_lower_case(word: str) -> Noun | None:
    for woman, man in _PAIRS.items():
        if found := re.fullmatch(rf"(|.{{5,}})(?:({woman})(?:nen)?|{man})[ns]?", word):
            return Noun(found[1] + man, found[1] + woman, "feminine" if found[2] else "masculine")
    if found := _MAN_OR_WOMAN.fullmatch(word):
        return Noun(f"{found[1]}mann", f"{found[1]}frau", "feminine" if "frau" in word else "masculine")
    if found := _ADJECTIVAL.fullmatch(word):
        is_official = found[1].endswith("beamt")
        return Noun(found[1], f"{found[1]}in" if is_official else None, "masculine" if is_official else None, True)
    if (found := re.fullmatch(r"(.+)in(nen)?", word)) and _commonness(found[1]):
        return _from_stem(found[1], "feminine")
    stems = [word.removesuffix(ending) for ending in ("", "e", "n", "s", "en", "es")]
    # "Arztin" is listed too, as a slip.
    stems = [*(each for stem in stems for each in with_umlaut(stem) if _WITH_UMLAUT.search(each)), *stems]
    for stem in filter(_commonness, stems):
        noun = _from_stem(stem, "masculine")
        if word in (noun.form("masculine", case, plural, "") for case in "NDG" for plural in (False, True)):
            return noun
    return None


def _from_stem(stem: str, gender: str) -> Noun:
    if stem.endswith("beamt"):
        return Noun(stem, f"{stem}in", gender, True)
    man = _WITH_UMLAUT.sub(lambda found: found[0].translate(PLAIN_VOWELS), stem)
    stem = re.sub(r"(?<=.{4})bäuer$", "bauer", stem)
    stem = next(
        (each for each in with_umlaut(stem) if stem.endswith(("arzt", "anwalt")) and _WITH_UMLAUT.search(each)), stem
    )
    return Noun(man + "e" * bool(_WITH_E.search(man)), f"{stem}in", gender)


def _commonness(stem: str) -> float:
    """Of the stem with -in, or of its last part's. "Termin" has no plural "Terminnen"."""
    if _ONE_FORM.fullmatch(stem):
        return 0.0
    parts = [stem[start:] for start in (0, *range(3, len(stem) - _SHORTEST + 1))]
    listed = (part for part in parts if zipf(f"{part}innen", "de") or (part == stem and _AGENT.fullmatch(stem)))
    return max((zipf(f"{part}in", "de") for part in listed if len(part) >= _SHORTEST), default=0.0)
