"""What the form of a French verb tells. spaCy's morphology takes "ouvrez" for a past, and "va" for anything."""

from __future__ import annotations

import re
from functools import lru_cache

from fairseq_neuron_steer.language.checks.vocabulary import zipf

ETRE = re.compile(
    r"suis|es|est|sommes|êtes|sont|ét(ai[st]|aient|ions|iez|ant|é)|ser(ai[st]?|as?|i?ons|i?ez|ont|aient)"
    r"|f[uû](t|rent)|fus|soi(s|t|ent)|soy(ons|ez)|[êe]tre"
)
AVOIR = re.compile(
    r"ai|as?|avi?(ons|ez)|ont|avai(s|t|ent)|aur(ai[st]?|as?|i?ons|i?ez|ont|aient)|e[uû](t|rent)|ai(es?|t|ent)"
    r"|ay(ons|ez|ant)|avoir"
)
GOING_TO = re.compile(r"vais|vas?|allons|allez|vont")
_MODALS = {
    "pouvoir": re.compile(r"peu(x|t|vent)|p(ouv|ourr)(ai[st]?|as?|i?ons|i?ez|ont|aient)|pu|puiss(es?|ent|ions|iez)"),
    "devoir": re.compile(r"doi(s|t|ves?|vent)|devr?(ai[st]?|as?|i?ons|i?ez|ont|aient)|dû|faut|fall(ait|u)|faudra(it)?"),
}
# Participles that form their perfect with "être". With any other, "est vendu" is a passive.
PERFECT_WITH_ETRE = re.compile(
    r"(allé|arrivé|(re)?parti|(re|de|rede|par|sur|inter|pro|ad)?venu|r?entré|(res)?sorti|(re)?monté|(re)?descendu|né"
    r"|mort|décédé|resté|demeuré|(re)?tombé|retourné|(re)?passé|(ré)?apparu|paru|accouru)e?s?"
)
PARTICIPLE_SHAPE = re.compile(r"\w*(é|[^aeou]i|ui|[^aeo]u|û|pris|mis|quis|clus|[aur]it|dit|[aeo]int|[vf]ert|mort)e?s?")

_PRESENT = re.compile(
    r"a|ai|as|va|vas|vais|sais|sait|hai[st]"
    r"|(re|dé|satis)?fai[st]|tai[st]|(dé|com)?plai[st]|(ex|dis|sous)trai[st]|\w*paraît|(ap|dis|réap)?parai[st]"
    r"|(\w*con|re)?na[iî][st]|(p|ess|effr|bal)?aient|[pv]eut|[fv]aut|\w*(pleut|meut|vaut|clut)|fasse\w*|(soy|ay|puiss|fass|sach)i?(ons|ez)"
)
_AFTER_R = re.compile(r"(\w*r)(?:(ai|as?|ons|ez|ont)|ai[st]|aient|ions|iez)")
_PAST = re.compile(
    r"\w+(ai[st]?|aient|a|èrent|[âîû][mt]es|[uû]t)|\w*[tv]in(t|rent)|\w*(fit|prit|mit|quit|uisit|ivit|gnit)|fus"
)
# In Zipf values. Slips of the pen are listed too, but more seldom than this.
_LISTED = 1.8


def tense_by_form(word: str) -> str:
    """Of a finite verb in lower case: "past", "present", "future" or "conditional"."""
    if _PRESENT.fullmatch(word):
        return "present"
    if (found := _AFTER_R.fullmatch(word)) and (found[2] == "ont" or not _is_stem(found[1])):
        return "future" if found[2] else "conditional"
    if found := re.fullmatch(r"(\w+)i(ons|ez)", word):
        return "present" if _is_listed(f"{found[1]}iant") and found[1] != "all" else "past"
    if found := re.fullmatch(r"(\w+[iuè]r)ent", word):
        return "present" if _is_stem(found[1].replace("è", "é")) else "past"
    return "past" if _PAST.fullmatch(word) or _is_past_in_it(word) else "present"


def _is_past_in_it(word: str) -> bool:
    """As "partit" and "rendit". "Finit" is as well a present, like "finissent"."""
    stem = word.removesuffix("it")
    is_present = _is_listed(f"{stem}issent") or stem.endswith(("o", "u", "cr"))
    return stem != word and len(stem) > 3 and not is_present and _is_listed(f"{stem}irent") and _is_listed(f"{stem}ent")


def _is_stem(letters: str) -> bool:
    """Whether an r belongs to the verb itself, as in "entra" and "ouvrez", and is not the future's."""
    return letters not in ("ser", "fer", "ir", "aur", "saur", "dir", "lir", "verr", "devr") and (
        _is_listed(f"{letters}er") or letters.endswith(("ouvr", "ffr", "cour", "mour", "quér"))
    )


def _is_listed(word: str) -> bool:
    return zipf(word, "fr") > _LISTED


def modal(word: str) -> str | None:
    """ "Il faut" counts as "devoir", which takes its place when a sentence is recast."""
    return next((name for name, forms in _MODALS.items() if forms.fullmatch(word)), None)


@lru_cache(16384)
def is_verb_form(word: str) -> bool:
    """Whether it may be a finite verb, since its stem is listed with endings that only verbs have."""
    if (found := re.fullmatch(r"(\w{2,}?)(e|ent|a|ai[st]|aient|èrent|era|eront|i?ez|t|d|it)", word)) is None:
        return False
    stem = found[1]
    # As in "cède", "appelle" and "envoie", and in "finit", "lit", "écrit", "rend" and "craint".
    stems = {stem, stem.replace("è", "é"), re.sub(r"([lt])\1$", r"\1", stem), re.sub("i$", "y", stem)}
    if word[-1] in "td":
        stems |= {word, f"{word[:-2]}gn", *(word[:-1] + letters for letters in ("ss", "s", "v"))}
    is_regular = word[-1] not in "td" and any(_is_listed(f"{each}er") and _is_listed(f"{each}é") for each in stems)
    endings = ("ait", "eait", "aient", *(("ont", "ons", "ent") if word.endswith("ez") else ()))
    return is_regular or any(_is_listed(each + ending) for each in stems for ending in endings)


def is_infinitive(word: str) -> bool:
    return word.endswith(("er", "ir", "re", "ïr"))


def has_plural_ending(word: str) -> bool:
    """Whether a finite verb, in lower case, has a form that goes with "nous", "vous" or "ils"."""
    if re.fullmatch(r"\w*[tv]ient|(res|con|pres)?sent|(dé)?ment|repent", word):
        return False
    return word.endswith(("ent", "ont", "ons", "ez")) or word in ("sommes", "êtes", "faites", "dites")
