"""The forms of French nouns for people, and of adjectives and participles, for each gender."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from fairseq_neuron_steer.language.checks.vocabulary import zipf

# Only the words around these show the gender.
_ONE_FORM = re.compile(
    r"\w{2,}(iste|logue|graphe|iatre|naute|crate|peute|nome)|"
    r"(fonction|propriét|secrét|action|loc|stagi|bibliothéc|vétérin|commiss|not|milit|parlement|parten|advers|mission|"
    r"million|milliard|gestion|destin|bénéfici|volont|libr|m|pension|universit|intermédi)(at|n)?aire|"
    r"juge|ministre|élève|collègue|camarade|architecte|pilote|guide|garde|peintre|athlète|comptable|cadre|capitaine|"
    r"responsable|diplomate|détective|philosophe|scientifique|interprète|poète|adulte|bénévole|rebelle|critique|"
    r"contribuable|arbitre|analyste|cinéaste|gymnaste|complice|médecin|porte-parole|coach|manager|reporter|designer|"
    r"leader|marin|successeur|prédécesseur|athée|domestique|concierge|mécène|psychiatre|pédiatre|chef"
)


def _listed(pairs: str) -> list[tuple[str, str]]:
    return [(man, woman) for man, _, woman in (pair.partition("/") for pair in pairs.split())]


_NOUN_ENDINGS = _listed(
    "eur/rice eur/euse eur/eure er/ère en/enne on/onne el/elle if/ive eux/euse ant/ante ent/ente at/ate é/ée in/ine "
    "ais/aise ois/oise and/ande ert/erte ect/ecte i/ie u/ue oint/ointe al/ale ard/arde an/ane an/anne"
)
_ADJECTIVE_ENDINGS = _NOUN_ENDINGS + _listed("et/ette et/ète eil/eille ic/ique f/ve s/sse c/che /e")
_IRREGULAR = _listed(
    "beau/belle nouveau/nouvelle vieux/vieille long/longue faux/fausse doux/douce frais/fraîche gentil/gentille "
    "favori/favorite fou/folle grec/grecque turc/turque jaloux/jalouse dû/due bref/brève bas/basse ambigu/ambiguë "
    "héros/héroïne hôte/hôtesse maître/maîtresse compagnon/compagne copain/copine demandeur/demanderesse "
    "défendeur/défenderesse ingénieur/ingénieure commis/commise"
)
BEFORE_A_VOWEL = {"beau": "bel", "nouveau": "nouvel", "vieux": "vieil"}
_NO_PERSON = re.compile(
    r"\w*ment|\w*[st]ion|témoin|mannequin|individu|enfant|parent|bébé|colon(ne)?|médecine|marine|personnel"
)
_LISTED = 1.0
_SLIP = 1.5


@lru_cache(8192)
def forms_of(word: str, is_noun: bool) -> dict[tuple[str, bool], str] | None:
    """By gender and by whether plural, from any of them in lower case. A noun must name people."""
    word = next((plain for plain, own in BEFORE_A_VOWEL.items() if own == word), word)
    singulars = dict.fromkeys([re.sub("aux$", "al", word), re.sub("(?<=eau)x$|s$", "", word), word])
    if is_noun and any(map(_NO_PERSON.fullmatch, singulars)):
        return None
    irregular = [pair for pair in _IRREGULAR if not singulars.keys().isdisjoint(pair)]
    found = irregular or [pair for singular in singulars for pair in _pairs(singular, is_noun)]
    if not found:
        return None
    man, woman = max(found, key=lambda pair: min(zipf(form, "fr") for form in pair))
    return {
        (gender, is_plural): _plural(form) if is_plural else form
        for gender, form in (("masculine", man), ("feminine", woman))
        for is_plural in (False, True)
    }


def _pairs(word: str, is_noun: bool) -> Sequence[tuple[str, str]]:
    if is_noun and _ONE_FORM.fullmatch(word):
        return [(word, word)]
    regular = list(_by_ending(word, _NOUN_ENDINGS if is_noun else _ADJECTIVE_ENDINGS))
    if is_noun:
        return regular
    # "jeune" is not the feminine of "jeun", and the lists lack that of many participles.
    regular = [pair for pair in regular if pair[1] != word or zipf(pair[0], "fr") > zipf(word, "fr") - _SLIP]
    stem = re.sub("(?<=é)e$", "", word)
    return regular or ([(stem, f"{stem}e")] if stem.endswith("é") else [(word, word)] * word.endswith("e"))


def _by_ending(word: str, endings: Sequence[Sequence[str]]) -> Iterator[tuple[str, str]]:
    for his, hers in endings:
        for own in (his, hers):
            stem = word.removesuffix(own)
            is_plausible = word.endswith(own) and (his or not stem.endswith(("e", "es", "és", "er", "eur")))
            if is_plausible and min(zipf(stem + his, "fr"), zipf(stem + hers, "fr")) > _LISTED:
                yield stem + his, stem + hers


def _plural(word: str) -> str:
    if word.endswith(("s", "x")) or word == "porte-parole":
        return word
    return re.sub("al$", "aux", word) if word.endswith("al") else word + ("x" if word.endswith("eau") else "s")
