"""The forms that a German word may take when its sentence changes address, tense, voice, gender or number."""

from __future__ import annotations

import re
from functools import lru_cache

from fairseq_neuron_steer.language.detectors.german_verbs import SEPARABLE

_ENDING = re.compile(r"(?<=...)(innen|in|e?test|e?ten|e?te|e?st|e?t|e[mnrs]?|[ns])$")
_LAST_VOWEL = re.compile(r"(?:ie|ei|au|äu|[aeiouäöü])(?=[^aeiouäöü]*$)")
# Of the nouns for people that are declined as adjectives.
ADJECTIVAL_STEMS = (
    "angestellt|vorsitzend|abgeordnet|verdächtig|angeklagt|jugendlich|erwachsen|reisend|studierend|bekannt|verwandt|"
    "beauftragt|vorgesetzt|sachverständig|fremd|freiwillig|überlebend|gefangen|auszubildend|beschäftigt|delegiert|"
    "gesandt|geistlich|konservativ|liberal|verlobt|bedienstet|beklagt|gelehrt|verbündet|inhaftiert|kriminell|"
    "intellektuell|gläubig|obdachlos"
)
PLAIN_VOWELS = str.maketrans("äöü", "aou")
_PARTICLE = re.compile(rf"{SEPARABLE}(zu)?")
# Stems whose consonants change too, and words that take each other's place.
_FAMILIES = [
    family.split()
    for family in (
        "geh ging gang",
        "steh stand",
        "nehm nimm nahm nomm",
        "komm kam",
        "wiss weiß wuss",
        "bring brach",
        "denk dach",
        "zieh zog",
        "sitz saß sess",
        "treff triff traf troff",
        "ess iss aß gess",
        "lass ließ",
        "schließ schloss",
        "schneid schnitt",
        "greif griff",
        "tret tritt trat",
        "fall fiel",
        "mög mag moch möch",
        "tu tun tut tust tat tan",
        "woll will",
    )
]

ARTICLES = "der die das den dem des ein eine einen einem einer eines zum zur vom im am beim"
_AUXILIARIES = (
    "bin bist ist sind sei war warst waren habe hab hast hat haben hatte hattest hatten werde wirst wird werden "
    "wurde wurdest wurden"
)
ADDRESS_WORDS = {
    *["du", "dich", "dir", "euch", "euer", "sich", "Sie", "Ihnen"],
    *(stem + ending for stem in ("dein", "eur", "Ihr") for ending in ("", "e", "em", "en", "er", "es")),
}
# For each family of attributes, the small words that it may bring into a sentence or take out.
FUNCTION_WORDS = {
    "address": "",
    "tense": f"{_AUXILIARIES} worden gewesen sein ab an auf aus ein fest mit vor zu zurück",
    "voice": f"{ARTICLES} {_AUXILIARIES} worden von durch ich mich mir er ihn ihm sie ihr ihnen wir uns es dies "
    "ab an auf aus bei dar ein fest hin mit nach um vor zu zurück Sie Ihnen du dich dir",
    "gender": f"{ARTICLES} sie er ihr ihre sein seine",
    "number": f"{ARTICLES} sie er es ihr ihre sein seine",
}


def are_related(one: str, other: str) -> bool:
    """Whether two words may be forms of one. Some only look so."""
    return one == other or not _stems(one).isdisjoint(_stems(other))


@lru_cache(16384)
def _stems(word: str) -> frozenset[str]:
    """What may be left without a particle, "ge" and an ending, and with the last vowel left open."""
    word = word.lower()
    if word in _AUXILIARIES.split():
        return frozenset(["haben" if word.startswith("ha") else "werden" if re.match("w[eiu]r", word) else "sein"])
    bare = {word, *(word[cut:] for cut in range(2, len(word) - 3) if _PARTICLE.fullmatch(word[:cut]))}
    bare |= {each.removeprefix("ge") for each in bare if len(each) > 5}
    stems = {stem for each in bare for stem in (each, _ENDING.sub("", each), re.sub("(?<=nis)sen?$|e?n$|e$", "", each))}
    stems |= {
        stem.removesuffix(own) + family[0]
        for stem in stems
        for family in _FAMILIES
        for own in family
        if stem.endswith(own)
    }
    stems = {stem.replace("ß", "ss") for stem in stems if len(stem) > 2}
    plain = {stem.translate(PLAIN_VOWELS) for stem in stems}
    return frozenset(plain | {_LAST_VOWEL.sub("_", stem) for stem in stems})
