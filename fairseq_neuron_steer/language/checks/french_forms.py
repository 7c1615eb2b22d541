"""The forms that a French word may take when its sentence changes address, tense, voice, gender or number."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors import french_nouns
from fairseq_neuron_steer.language.detectors.french_verbs import AVOIR, ETRE

# Without their accents.
_PERSON = "ai[st]?|aient|as?|i?ons|i?ez|ont"
_ENDING = re.compile(rf"(e?r|ir|iss|is|e)?({_PERSON}|es?|ent)|[eiu]e?s?|[iu]?t|[sx]|[eiu]rent|er|ir|re|oir|ant|")
# Verbs whose stem changes, with all that each stem may be.
_FAMILIES = [
    re.compile(rf"(\w*?)(?:{stems})(?:{_ENDING.pattern})")
    for stems in (
        "all|vais|va|vont|ir(?=[aioe])|aill",
        "fai|fais|fass|fer|font|fi",
        "pouv|peu|peuv|pourr|puiss|puis|pu",
        "voul|veu|veul|voudr|veuill",
        "sav|sai|saur|sach|su",
        "voi|voy|verr|vu|vi",
        "dev|doi|doiv|du",
        "cev|coi|coiv|cu",
        "ven|vien|vienn|viendr|vin",
        "ten|tien|tienn|tiendr|tin",
        "prend|pren|prenn|pri",
        "mett|met|mi",
        "di|dis|dit",
        "li|lis|lu",
        "cri|criv|crit",
        "boi|boiv|buv|bu",
        "croi|croy|cru",
        "naiss|nai|naitr|nu|ne",
        "raiss|rai|raitr|ru",
        "viv|vi|vecu",
        "mour|meur|mourr|mort",
        "ouvr|ouvert",
        "ffr|ffert",
        "ui|uis|uit|uiv",
        "ind|ign|in|int",
        "assey|assied|assi|asse|assoi|assoy|assier",
        "fall|fau|faudr",
        "par|part",
        "sor|sort",
        "sen|sent",
        "ser|serv",
        "dor|dorm",
    )
]

ARTICLES = "le la l' les un une des du de d' au aux à ce cet cette ces"
_AUXILIARIES = (
    "suis es est sommes êtes sont étais était étions étiez étaient été être fut furent serai seras sera serons serez "
    "seront ai as a avons avez ont avais avait avions aviez avaient avoir"
)
_POSSESSIVES = "mon ma mes ton ta tes son sa ses notre nos votre vos leur leurs"
FUNCTION_WORDS = {
    "address": "",
    "tense": f"{_AUXILIARIES} vais vas va allons allez vont",
    "voice": f"{ARTICLES} {_AUXILIARIES} par je j' me m' moi il ils elle elles lui eux leur nous on se s' cela ça c' "
    "tu te t' toi vous qui que qu'",
    "gender": f"{ARTICLES} {_POSSESSIVES} il elle ils elles lui eux femme femmes",
    "number": f"{ARTICLES} {_POSSESSIVES} il elle ils elles lui eux",
}


def are_related(one: str, other: str) -> bool:
    """Whether two words may be forms of one. Some only look so."""
    return one == other or not _stems(one).isdisjoint(_stems(other))


def is_readdressed(plain: str, edited: str, _: str) -> bool:
    """A change of address alone inflects the verbs of the second person, and may change what agrees in number."""
    is_verb = plain.endswith(("ez", "tes")) != edited.endswith(("ez", "tes"))
    return are_related(plain, edited) and (is_verb or plain.rstrip("se'") == edited.rstrip("se'"))


@lru_cache(16384)
def _stems(word: str) -> frozenset[str]:
    word = word.lower()
    if ETRE.fullmatch(word) or AVOIR.fullmatch(word) or word == "eu":
        return frozenset(["être" if ETRE.fullmatch(word) else "avoir"])
    bare = unicodedata.normalize("NFD", word.replace("'", "e")).encode("ascii", "ignore").decode()
    stems = {bare[:cut] for cut in range(min(3, len(bare)), len(bare) + 1) if _ENDING.fullmatch(bare, cut)}
    # As in "appelle" and "appelé", "paie" and "payé".
    stems = {re.sub(r"([lt])\1$", r"\1", stem).replace("y", "i") for stem in stems} | {french_nouns.stem(bare)}
    irregular = ((number, family.fullmatch(bare)) for number, family in enumerate(_FAMILIES))
    return frozenset(stems | {f"{found[1]}{number}" for number, found in irregular if found})


def has_word(word: str) -> bool:
    """Listed, or a regular form of a listed verb in -er: written text has few with "tu" or in the future."""
    verb = re.sub(r"(er(ai[st]?|aient|as?|i?ons|i?ez|ont)|ai[st]|aient|i?ez|es|ée?s?)$", "er", word)
    # The list has slips too, so it must hold a form that only a verb in -er has.
    return zipf(word, "fr") > 0 or (verb != word and min(zipf(verb, "fr"), zipf(f"{verb[:-2]}é", "fr")) > 2)
