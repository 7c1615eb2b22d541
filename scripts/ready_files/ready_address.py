"""Training data for informal and formal.

CoCoA-MT has long turns of conversation and few commands. Short sentences are added, with the model's
own formal translation, which a few rules turn informal.
"""

from __future__ import annotations

import re

from ready_pairs import SECOND_PERSON, Corpora, Material, converted, labelled, some

from fairseq_neuron_steer.files.tables import read_columns
from fairseq_neuron_steer.fitting.settings import Pair

# The form that goes with Sie, that with du, and the command.
_VERBS = """
sind bist; seien seist sei; haben hast hab; können kannst; müssen musst; sollen sollst; wollen willst; dürfen darfst;
werden wirst; waren warst; hatten hattest; konnten konntest; könnten könntest; sollten solltest; würden würdest;
möchten möchtest; hätten hättest; mögen magst; wissen weißt; sehen siehst sieh; geben gibst gib; nehmen nimmst nimm;
sprechen sprichst sprich; lesen liest lies; essen isst iss; helfen hilfst hilf; vergessen vergisst vergiss;
lassen lässt lass; fahren fährst fahr; halten hältst halte; tragen trägst trag; schlafen schläfst schlaf; tun tust tu;
schließen schließt schließ; setzen setzt setz; benutzen benutzt benutze; waschen wäschst wasch; werfen wirfst wirf
"""
_REGULAR = """
geh komm mach sag frag kauf bring schreib schick ruf hör zeig denk glaub kenn brauch such trink bleib leg stell spiel
leb wohn lieb schau versuch besuch erzähl versteh klick wähl prüf überprüf füg folg lern zahl hol dreh drück mein
kontaktier
"""
_REGULAR_WITH_E = "wart arbeit send öffn find red antwort verwend wend beacht schalt meld"
_COMMANDS = """
Close the door; Call me tomorrow; Send me the report; Wait here; Come in; Take a seat; Give me the key; Read this book;
Write to me soon; Try again later; Tell me the truth; Bring a warm coat; Show me the photo; Listen to the music;
Look at the picture; Drink some water; Stay at home; Go to the station; Ask the teacher; Buy some milk; Help me;
Don't forget the tickets; Don't be late; Be careful; Speak more slowly; Put the bag on the table; Click on the link;
Choose a password; Check the address; Turn off the light; Enter your name; Use the other entrance; Visit our website;
Contact us for more information; Let me know; Follow the signs; Eat your vegetables; Drive slowly; Wash your hands;
Don't wait for me; Take your time; Send us your comments; Do not give up; If you need help, call this number;
If you have time, come to the party; Before you leave, close the window; Think about it; Bring your passport
"""
_POSSESSIVE = re.compile(r"\bIhr(e[mnrs]?)?\b")


def to_address(corpora: Corpora, name: str) -> Material:
    sources, references = read_columns(corpora.data / "cocoa_mt/train.tsv", ["source", name])
    commands = [command.strip() for command in _COMMANDS.split(";")]
    short = [line for line in (*corpora.meaning_bank, *corpora.other_prose) if len(line.split()) < 18]
    turns = [sentence for source in sources for sentence in re.split(r"(?<=[.?!]) ", source) if sentence != source]
    lines = [
        *(line for line in turns if SECOND_PERSON.search(line) and not _has_third_person(line)),
        *some((line for line in short if SECOND_PERSON.search(line) and not _has_third_person(line)), 700),
        *(f"{command}." for command in commands),
        *(f"Please {command[0].lower()}{command[1:]}." for command in commands if "," not in command),
    ]
    own = [
        (line, german) for line, german in zip(lines, corpora.translate(lines), strict=True) if "<unk>" not in german
    ]
    if name == "informal":
        own = [(line, informal) for line, german in own if (informal := _informal(line, german))]
        # The file is fitted beside passive2active, on some passives too, so that the two combine.
        german_of = dict(own)
        own += [(passive, german_of[active]) for active, passive in converted(list(german_of), "passive")]
    else:
        # Most lines are formal unasked, so the few that are not count three times.
        own += 3 * [(line, formal) for line, german in own if (formal := _formal(german)) != german]
    both = [*zip(sources, references, strict=True), *own]
    good = set(labelled([german for _, german in both], "de", name))
    neutral = [
        line for line in (*some(corpora.prose, 1300), *some(corpora.simple, 400)) if not SECOND_PERSON.search(line)
    ]
    return Material([Pair(line, translation=german) for line, german in both if german in good], neutral)


def _has_third_person(line: str) -> bool:
    """German spells these as it does the formal you."""
    return re.search(r"\b(she|her|they|them|their)\b", line, re.IGNORECASE) is not None


def _verb_forms() -> dict[str, list[str]]:
    forms = {formal: rest for formal, *rest in map(str.split, _VERBS.split(";"))}
    forms |= {f"{stem}en": [f"{stem}st", stem] for stem in _REGULAR.split()}
    return forms | {f"{stem}en": [f"{stem}est", f"{stem}e"] for stem in _REGULAR_WITH_E.split()}


def _formal(german: str) -> str:
    """The translation with Sie for du, where a known verb stands next to it."""
    formal_of = {forms[0]: formal for formal, forms in reversed(_verb_forms().items())}
    verbs = "|".join(formal_of)
    text = re.sub(rf"\b[Dd]u ({verbs})\b", lambda match: f"Sie {formal_of[match[1]]}", german)
    text = re.sub(rf"\b((?i:{verbs})) du\b", lambda match: f"{formal_of[match[1].lower()]} Sie", text)
    text = text.replace(" dich", " Sie" if text == german else " sich")
    text = re.sub(r"\b[Dd]ein(e[mnrs]?)?\b", lambda match: f"Ihr{match[1] or ''}", re.sub(r"\bdir\b", "Ihnen", text))
    return text[:1].upper() + text[1:] if text != german else german


def _informal(english: str, german: str) -> str | None:
    """The translation with du for Sie, or None where the rules cannot be sure."""
    forms, subjects = _verb_forms(), len(re.findall(r"\b[Yy]ou\b", english))
    verbs = "|".join(forms)

    def form(verb: str, number: int) -> str:
        found = forms[verb.lower()][min(number, len(forms[verb.lower()]) - 1)]
        return found.capitalize() if verb[0].isupper() else found

    text, last = re.subn(
        rf"\b([Ww]enn|dass|was|ob|wie|wo|weil|[Bb]evor) Sie ((?:[^,.?!]* )?)({verbs})(?=[,.?!])",
        lambda match: f"{match[1]} du {match[2]}{form(match[3], 0)}",
        german,
    )
    text, first = re.subn(rf"(?:^|(?<=, ))Sie ({verbs})\b", lambda match: f"du {form(match[1], 0)}", text)
    # With every English "you" accounted for, a verb before Sie is a command.
    is_command = subjects == last + first
    if not is_command and not english.endswith("?") and re.search(rf"(^|Bitte )(?i:{verbs}) Sie\b", text):
        return None
    text = re.sub(
        rf"\b((?i:{verbs})) Sie\b", lambda match: form(match[1], 1) if is_command else f"{form(match[1], 0)} du", text
    )
    if re.search(r"^(I|He|We|Tom|It)\b.* you\b", english) and text == german and german.count("Sie") == 1:
        text = re.sub(r"(?<!,) Sie\b", " dich", text) if "," not in text else text
    if text != german:
        text = re.sub(r"\bsich\b", "dich", text)
    text = _POSSESSIVE.sub(lambda match: f"dein{match[1] or ''}", text.replace("Ihnen", "dir"))
    return None if re.search(r"\bSie\b", text) else text[0].upper() + text[1:]
