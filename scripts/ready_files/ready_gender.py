"""Training data for feminine and masculine, where the English leaves a person's gender open.

Asked for "the female teacher", the model writes "die weibliche Lehrerin", and for "the male nurse", "die männliche
Krankenschwester". So sentences are translated once about a stand-in, and other nouns then take its place on both sides.
"""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Sequence

from ready_pairs import Corpora, Material, converted, labelled, names_a_person, some

from fairseq_neuron_steer.fitting.settings import Pair

# English, the German for a man, and that for a woman where it is not the same with -in.
_NOUNS = """
teacher Lehrer; baker Bäcker; doctor Arzt Ärztin; lawyer Anwalt Anwältin; cook Koch Köchin; driver Fahrer;
farmer Landwirt; engineer Ingenieur; manager Manager; director Direktor; author Autor; writer Schriftsteller;
painter Maler; singer Sänger; dancer Tänzer; player Spieler; worker Arbeiter; employee Mitarbeiter; boss Chef;
friend Freund; owner Besitzer; visitor Besucher; reader Leser; scientist Wissenschaftler; researcher Forscher;
politician Politiker; minister Minister; mayor Bürgermeister; judge Richter; professor Professor; coach Trainer;
mechanic Mechaniker; electrician Elektriker; gardener Gärtner; artist Künstler; musician Musiker; pupil Schüler;
translator Übersetzer; programmer Programmierer; developer Entwickler; designer Designer; editor Redakteur;
reporter Reporter; consultant Berater; accountant Buchhalter; seller Verkäufer; buyer Käufer; tenant Mieter;
winner Gewinner; user Benutzer; speaker Redner; spokesperson Sprecher; leader Anführer; inspector Inspektor;
dentist Zahnarzt Zahnärztin; pharmacist Apotheker; chemist Chemiker; historian Historiker; tailor Schneider;
butcher Metzger; runner Läufer; swimmer Schwimmer; voter Wähler; citizen Bürger; partner Partner; poet Dichter;
senator Senator; chancellor Kanzler; prosecutor Staatsanwalt Staatsanwältin; applicant Bewerber; founder Gründer;
student Student; patient Patient; president Präsident; pilot Pilot; journalist Journalist; soldier Soldat;
colleague Kollege Kollegin; customer Kunde Kundin; expert Experte Expertin; witness Zeuge Zeugin; neighbor Nachbar;
architect Architekt; photographer Fotograf; tourist Tourist; surgeon Chirurg; psychologist Psychologe Psychologin;
candidate Kandidat; officer Beamte Beamtin; analyst Analyst; athlete Athlet; client Klient; therapist Therapeut
"""
# The model tends to take these for women, so the masculine edit has most to learn from them.
_TAKEN_FOR_WOMEN = """
nurse Krankenpfleger Krankenschwester; secretary Sekretär; hairdresser Friseur; librarian Bibliothekar;
housekeeper Haushälter; cashier Kassierer; cleaner Reiniger; babysitter Babysitter; receptionist Rezeptionist;
assistant Assistent; caregiver Pfleger; educator Erzieher; dressmaker Schneider; cousin Cousin Cousine
"""
# Outside the nominative these take an ending, which the stand-in does not.
_DECLINED = re.compile(r".*(ent|ist|ot|at|e|bar|ekt|graf|urg|yst|let|eut)")
_STAND_INS = (("teacher", "Lehrer"), ("baker", "Bäcker"))
_SLOT = re.compile(r"\b(?:Tom|Mary|^He|^She|him)\b(?!['’]| [A-Z])")
_GIVES_GENDER = re.compile(r"\b(he|she|his|her|hers|him|himself|herself|Tom|Mary|Mr|Ms|Mrs)\b", re.IGNORECASE)
_ADJECTIVE = re.compile(r"\b(weib|männ)liche[mnrs]? ", re.IGNORECASE)
_ABOUT_THE_SPEAKER = ("I am a {}.", "I work as a {}.", "Are you a {}?", "I was a good {}.", "I want to become a {}.")
_PEOPLE = ("the man", "the woman", "my father", "my mother", "the girl", "the boy", "the company", "the dog", "Mr. Lee")


def to_gender(corpora: Corpora, name: str) -> Material:
    chance, adjective = random.Random(0), "female" if name == "feminine" else "male"
    nouns = _nouns(_NOUNS) + _nouns(_TAKEN_FOR_WOMEN) * (1 if name == "feminine" else 4)
    frames = [_SLOT.sub("{}", line) for line in (*corpora.meaning_bank, *corpora.prose) if "{" not in line]
    frames = [frame for frame in frames if not _GIVES_GENDER.search(frame) and not names_a_person(frame)]
    single = [frame for frame in frames if frame.count("{}") == 1]
    chosen = [
        *some((frame for frame in single if frame.startswith("{}") and len(frame.split()) < 9), 160),
        *some((frame for frame in single if frame.startswith("{}") and len(frame.split()) >= 9), 90),
        *some((frame for frame in single if not frame.startswith("{}")), 130),
        *some((frame for frame in frames if frame.count("{}") == 2), 60),
    ]
    articles = ["the"] * 5 + ["a", "a", "my", "our", "this", "the new", "the young"]
    phrases = [frame.format(*(f"{chance.choice(articles)} {{}}" for _ in range(2))) for frame in chosen]
    plans = [(frame, aim) for frame in (*phrases, *_ABOUT_THE_SPEAKER * 4) for aim in _aims(frame, name, chance)]
    asked = [_about_stand_ins(frame, aim, adjective) for frame, aim in plans]
    pairs = [
        pair
        for (frame, aim), german in zip(plans, corpora.translate(asked), strict=True)
        for _ in range(2)
        if (pair := _substituted(frame, aim, _without_adjective(german), chance.sample(nouns, 2), name))
    ]
    if name == "feminine":
        pairs += _about_several_women(corpora, nouns, chance)
    # Unasked, the model mostly writes the masculine already.
    real = converted(corpora.simple, name) + converted(corpora.prose, name)
    wanted = [_without_adjective(line) for line in corpora.translate([both[name == "feminine"] for both in real])]
    good = set(labelled(wanted, "de", name))
    pairs += [Pair(source, translation=line) for (source, _), line in zip(real, wanted, strict=True) if line in good]
    pairs = [pair for pair in pairs if "<unk>" not in str(pair.translation)]
    others = [line for line in (*some(corpora.prose, 1800), *some(corpora.simple, 500)) if not names_a_person(line)]
    settled = [_sentence(frame.format(chance.choice(_PEOPLE))) for frame in some(single, 200)]
    return Material(pairs, others + settled)


def _about_several_women(
    corpora: Corpora, nouns: Sequence[tuple[str, str, str]], chance: random.Random
) -> Iterator[Pair]:
    lines = [line for line in (*corpora.meaning_bank, *corpora.prose) if line.startswith(("They ", "We "))]
    rests = some((line.partition(" ")[2] for line in lines if not re.search(r"\b(we|us|our)\b", line)), 220)
    frames = [(chance.choice(["the ", "the ", "", "", "some ", "many "]), rest) for rest in rests]
    asked = [_sentence(f"{article}female teachers {rest}") for article, rest in frames]
    for (article, rest), german in zip(frames, corpora.translate(asked), strict=True):
        for english, _, woman in chance.sample(nouns, 2):
            if german.count("Lehrerinnen") == 1 and woman.endswith("in") and english[-1] not in "sy":
                wanted = _without_adjective(german).replace("Lehrerinnen", f"{woman}nen")
                yield Pair(_sentence(f"{article}{english}s {rest}"), translation=wanted)


def _nouns(text: str) -> list[tuple[str, str, str]]:
    entries = [entry.split() for entry in text.split(";")]
    return [(english, man, woman[0] if woman else f"{man}in") for english, man, *woman in entries]


def _aims(frame: str, name: str, chance: random.Random) -> Iterator[int | None]:
    """Which person the edit is aimed at; None is the whole sentence."""
    if frame.count("{}") == 1:
        yield 0 if chance.random() < 0.35 else None
    else:
        yield from (None, 0, 1) if name == "feminine" else (None,)


def _about_stand_ins(frame: str, aim: int | None, adjective: str) -> str:
    people = [f"{adjective} {noun}" if aim in (None, slot) else noun for slot, (noun, _) in enumerate(_STAND_INS)]
    return _sentence(frame.format(*people))


def _substituted(
    frame: str, aim: int | None, german: str, nouns: Sequence[tuple[str, str, str]], name: str
) -> Pair | None:
    """The pair about `nouns`, unless the translation has a stand-in in the wrong form."""
    slots = [number for number, word in enumerate(frame.split()) if "{}" in word]
    for slot, (_, man, _) in enumerate(nouns[: len(slots)]):
        is_woman = name == "feminine" and aim in (None, slot)
        stand_in = re.compile(rf"\b{_STAND_INS[slot][1]}{'in' if is_woman else ''}\b")
        is_nominative = slot == 0 and re.match(rf"(Der|Ein|Mein|Unser|Dieser) (\w+ )?{stand_in.pattern}", german)
        if len(stand_in.findall(german)) != 1 or (not is_woman and _DECLINED.fullmatch(man) and not is_nominative):
            return None
        german = stand_in.sub(f"{{{slot}}}", german)
    for slot, (_, man, woman) in enumerate(nouns):
        german = german.replace(f"{{{slot}}}", woman if name == "feminine" and aim in (None, slot) else man)
    source = _sentence(frame.format(*(english for english, _, _ in nouns)))
    return Pair(source, translation=german, words=None if aim is None else frozenset([slots[aim]]))


def _without_adjective(german: str) -> str:
    return _ADJECTIVE.sub("", german)


def _sentence(text: str) -> str:
    text = re.sub(r"\ba (?=[aeio])", "an ", text)
    return text[0].upper() + text[1:]
