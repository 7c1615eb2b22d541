"""A French verb as it goes with "tu", from the form that goes with "vous", and back. Word lists vouch for each form."""

from __future__ import annotations

import re

from fairseq_neuron_steer.language.checks.vocabulary import zipf


def _table(pairs: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in pairs.split())


_WHOLE = _table(
    "êtes:es avez:as allez:vas pouvez:peux voulez:veux devez:dois savez:sais soyez:sois ayez:aies puissiez:puisses "
    "fassiez:fasses sachiez:saches étiez:étais dites:dis buvez:bois riez:ris souriez:souris mourez:meurs valez:vaux "
    "asseyez:assieds taisez:tais plaisez:plais vivez:vis survivez:survis mentez:mens lisez:lis relisez:relis "
    "élisez:élis partez:pars repartez:repars sortez:sors fuyez:fuis haïssez:hais serez:seras aurez:auras irez:iras "
    "ferez:feras seriez:serais auriez:aurais iriez:irais feriez:ferais aviez:avais "
    "sachez:saches saviez:savais pouviez:pouvais faisiez:faisais interdisez:interdis"
)
# Whole families of verbs, by their ends.
_ENDS = _table(
    "faites:fais prenez:prends mettez:mets battez:bats venez:viens tenez:tiens cevez:çois croyez:crois voyez:vois "
    "aissez:ais crivez:cris suivez:suis uisez:uis dormez:dors servez:sers sentez:sens courez:cours aignez:ains "
    "eignez:eins oignez:oins solvez:sous cluez:clus rompez:romps ouvrez:ouvres ffrez:ffres cueillez:cueilles issez:is "
    "dez:ds"
)
_COMMANDS = _table("allez:va ayez:aie sachez:sache soyez:sois")
_SUBJUNCTIVES = _table("alliez:ailles vouliez:veuilles deviez:doives buviez:boives")
_SUBJUNCTIVE_ENDS = _table("preniez:prennes veniez:viennes teniez:tiennes ceviez:çoives voyiez:voies croyiez:croies")
_KNOWN = 1.5
_NO_VERBS = frozenset(("chez", "assez", "nez", "rez", "merguez"))


def has_vous_ending(word: str) -> bool:
    return word not in _NO_VERBS and re.fullmatch(r"\w+ez|êtes|dites|(re|dé|satis)?faites", word) is not None


def tu_form(verb: str, is_command: bool = False, is_subjunctive: bool = False) -> str | None:
    """In lower case. None for a verb that is not known."""
    if is_command:
        form = _COMMANDS.get(verb) or tu_form(verb)
        return form and re.sub("(?<=e)s$", "", form)
    if verb in _WHOLE and not (is_subjunctive and verb in _SUBJUNCTIVES):
        return _WHOLE[verb]
    stem = verb.removesuffix("ez")
    if _is_regular(stem):
        return _stressed(stem)
    if verb.endswith("iez"):
        stem = stem.removesuffix("i")
        if is_subjunctive and not _known(stem + "ont"):
            return _SUBJUNCTIVES.get(verb) or _with_end(verb, _SUBJUNCTIVE_ENDS) or _stressed(stem)
        stem = re.sub("c$", "ç", re.sub("g$", "ge", stem))
        return stem + "ais" if _known(stem + "ait") else None
    if stem.endswith("r") and _known(stem + "a") and _known(stem + "ont"):
        return stem + "as"
    return _with_end(verb, _ENDS) if _known(verb) else None


def vous_form(verb: str, is_command: bool = False) -> str | None:
    """From the form that goes with "tu"."""
    tables = (_WHOLE, _ENDS, _COMMANDS, _SUBJUNCTIVES, _SUBJUNCTIVE_ENDS)
    full = (verb, verb + "s") if is_command else (verb,)
    guesses = {
        each.removesuffix(tu) + vous
        for table in tables
        for vous, tu in table.items()
        for each in full
        if each.endswith(tu)
    }
    stem = re.sub("es?$|as$", "", verb)
    stems = (stem, stem.replace("è", "e"), stem.replace("è", "é"), stem[:-1], stem[:-1] + "y")
    guesses |= {each + "ez" for each in stems} | {re.sub("e?ais$", "iez", verb).replace("çi", "ci")}
    fitting = [
        each
        for each in sorted(guesses)
        if has_vous_ending(each) and tu_form(each, is_command) == verb.replace("aye", "aie")
    ]
    if not fitting and not is_command:
        fitting = [each for each in sorted({*guesses, stem + "iez"}) if tu_form(each, is_subjunctive=True) == verb]
    best = max(fitting, key=lambda each: zipf(each, "fr"), default=None)
    return best if best and (_known(best) or _known(verb)) and has_vous_ending(best) else None


def _known(word: str) -> bool:
    return zipf(word, "fr") >= _KNOWN


def _is_regular(stem: str) -> bool:
    """Whether it is the stem of a verb in -er. Nouns such as "pompier" have no such participle."""
    participle = zipf(stem + "é", "fr")
    others = (
        (re.sub("iss$", "ir", stem), stem + "re", stem + "ir") if stem.endswith(("iss", "d", "t", "v", "m")) else ()
    )
    is_rare = any(
        zipf(each, "fr") > zipf(stem + "er", "fr") + 1.5
        for each in others
        if each.endswith(("ir", "dre", "ttre", "vre"))
    )
    return (
        min(participle, zipf(stem + "er", "fr")) >= _KNOWN + 0.5
        and not is_rare
        and not stem.endswith(("ouvr", "ffr", "pren", "ten", "ven"))
    )


def _stressed(stem: str) -> str | None:
    """ "achètes", "appelles" and "envoies" for "achetez", "appelez" and "envoyez"."""
    forms = [re.sub("(?<=[aou])y$", "i", stem)]
    if found := re.search(r"[eé]([bcdfglmnprstvz]|[bcgtv]r|ch|gl|gn|gu|qu)$", stem):
        forms = [f"{stem[: found.start()]}è{found[1]}", *[stem + found[1]] * (found[0] in ("el", "et"))]
    best = max(forms, key=lambda each: zipf(each + "e", "fr"))
    return best + "es" if _known(best + "e") else None


def _with_end(verb: str, ends: dict[str, str]) -> str | None:
    return next((verb.removesuffix(end) + tu for end, tu in ends.items() if verb.endswith(end)), None)
