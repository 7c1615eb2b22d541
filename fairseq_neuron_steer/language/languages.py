"""What the checks know of each language without a parser. A language that is not here gets fewer checks."""

from __future__ import annotations

import re
from dataclasses import dataclass

from fairseq_neuron_steer.text.language_codes import two_letter_code


@dataclass(frozen=True)
class Language:
    name: str
    # Words that negate a clause.
    negation: re.Pattern[str]
    # Other ways to say no, which a translation may use in their place.
    soft_negation: re.Pattern[str]
    # Frequent words that the other languages here lack.
    telltales: re.Pattern[str]
    # For 0, 1, 2 and so on, how the words for that number begin, with spaces between.
    number_words: str
    # Characters for each one of the English.
    length: float = 1.0


def _words(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(alternatives.split())})(?!\w)", re.IGNORECASE)


LANGUAGES = {
    "en": Language(
        "English",
        _words(r"not \w+n['’]t cannot never nobody nothing none neither nowhere no(?=[\s-]\w) (?:do|did|is|ca|wo)nt"),
        _words(r"no without hardly only nor un(?!der|til|it)\w+ i[mn]\w+ble \w+less fail\w* lack\w*"),
        _words("the and is are were that with you it have this very"),
        "zero one two three four five six seven eight nine ten eleven twelve",
    ),
    "de": Language(
        "German",
        _words(r"nichts? kein\w* nie niemals niemand\w* nirgend\w+ weder"),
        _words(
            r"nein ohne kaum erst nur egal außer nicht\w+ un(?!d\b|s\b|ser|ter|ion|ivers|gefähr)\w+ \w+(?:los|frei)\w* "
            r"fehl\w+ mangel\w* verbot\w+ \w*weiger\w+ wenig\w* ausgeschlossen"
        ),
        _words("der das und ist von zu nicht sie ein wurde"),
        "null ein|erst zwei|beide|doppel drei|dritt vier fünf sechs sieben|siebt acht neun zehn elf zwölf dreizehn "
        "vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn zwanzig",
        1.15,
    ),
    "fr": Language(
        "French",
        _words(r"pas jamais rien aucun\w* nul\w* ni guère"),
        _words(r"non ne n(?=['’]) sans personne seul\w* i[mn]\w+bles? manqu\w+ interdit\w* refus\w* peu"),
        _words("le les et est une dans pour vous qui avec"),
        "zéro un|premi deux|second trois quatre|quatri cinq six sept huit neuf|neuvi dix onze douze",
        1.15,
    ),
}


def short_code(lang: str | None) -> str:
    """As the tables here have it: "de" for mBART's "de_DE" and NLLB's "deu_Latn"."""
    return two_letter_code(lang) or lang if lang else ""
