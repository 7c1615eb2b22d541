"""What the form of a German verb tells.

spaCy's morphology gets the tense of about one plain sentence in ten wrong ("Die Tänzer sangen ein Lied"). The verbs
that do not follow the rule are a closed class, so they are listed here.
"""

from __future__ import annotations

import re


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


WERDEN = re.compile(r"werd(en?)?|werdet|werdest|wirst|wird|w[uü]rde(n|st|t)?|worden")
HABEN = re.compile(r"hab(e|en|t|est)?|hast|hat|h[aä]tte(n|st|t)?")
SEIN = re.compile(r"bin|bist|ist|sind|seid|sei(n|en|e?st)?|war(en|st|t)?|wäre?(n|st|t)?")
CONDITIONAL = re.compile(
    _any_of("würde hätte wäre könnte müsste müßte dürfte sollte bräuchte wüsste gäbe käme fände stünde läge")
    + "(n|st|t)?|(ginge|bliebe|ließe|wär)"
)

SEPARABLE = _any_of(
    "ab an auf aus bei bekannt dar durch ein empor entgegen fern fest fort frei gegenüber heim her heran heraus "
    "herunter hervor hin hinaus hinter hinzu hoch los mit nach nieder sicher statt teil um unter voll vor voran "
    "voraus vorbei wahr weg weiter wieder zu zurück zusammen"
)
_INSEPARABLE = _any_of("ge be emp ent er miss ver zer über unter wider")
PREFIXES = f"(?:{SEPARABLE}|{_INSEPARABLE}){{0,3}}"

PARTICIPLE_SHAPE = re.compile(rf"{SEPARABLE}?{_INSEPARABLE}\w{{2,}}(t|en)|\w+iert|\w*getan")
# Participles that are spelt as their infinitive: "wird vergessen" is a passive or a future.
ALSO_INFINITIVE = re.compile(
    rf"{SEPARABLE}?(be|emp|ent|er|ver|zer|über|unter)"
    + _any_of("fahr fall fang geb gess grab halt komm lad lass lauf les mess rat ruf schlag seh stoß trag tret")
    + "en"
)

_STRONG_PAST_STEMS = _any_of(
    "aß band barg bat biss blieb blies bog bot brach briet drang fahl fand fiel fing flocht flog floh floss floß focht "
    "fraß fror fuhr gab galt gann gebar ging glich glitt goss griff grub half hielt hieß hing hob kam klang kniff "
    "kroch lag las lief lieh ließ litt log lor lud maß mied nahm noss pfiff pries rang rann rieb "
    "rief riet riss riß ritt roch sah sang sank saß schah schied schien schlang schlich schlief schliff schloss "
    "schloß schlug schmiss schmolz schnitt schob schoss schoß schrak schrie schrieb schritt schuf schwamm schwand "
    "schwang schwieg schwoll schwor sog sprach sprang stach stahl stand stank starb stieg stieß strich stritt tat traf "
    "trank trat trieb trog trug vergaß verdarb wann war warb warf wich wies wog wuchs wurde wusch zog zwang"
)
# "gelangen" is also a present, and "gelang" only a past.
_STRONG_PAST = re.compile(rf"{PREFIXES}{_STRONG_PAST_STEMS}(e?n|e?st)?|(ge|miss)lang|wart|wurdet")
_WEAK_PAST = re.compile(r"\w{2,}te(n|st)?|(hatt|konnt|musst|durft|wollt)et|\w*[td]etet")
# Stems that end in t, whose present ("wir warten") looks like a weak past ("wir sparten").
_T_STEMS = _any_of(
    "acht alt antwort art arzt ausrast ausweit beicht beobacht bet beut blut boot brat breit brüst brüt bürst cast "
    "cheat dat deut dicht draht dreist drift duft dunst durst dünst dürst einrast entmacht entrecht ernt falt fast "
    "fecht feucht fight flecht flirt flut flöt flücht forst fracht frist frucht fürcht fürwort gelt gewährleist gift "
    "gleit grat gutacht gürt güt haft hast haupt hecht heft heimat heirat hort host hust härt häut hüt jät kalt kant "
    "knecht knet knot kost kraft krust kräft kält last laut leist leit leucht licht list lot läut löt lüft lüst markt "
    "miet mist mut mäst möcht nicht niet nist not ort out pacht pest pflicht post promot prost prust punkt pust rat "
    "reit report retweet rost rout röst röt rüst saft schicht schlacht schlagwort schlicht schmacht schuft sicht skat "
    "spalt sprint sput spät stift streit support takt tast test text toast tracht trompet tröst tröt tweet töt "
    "tüt updat verbeamt vot wahrheit walt wart wat weit wert wicht wirt wucht wurst wüst wüt zelt zicht zücht ächt "
    "übernacht"
)
# No weak past looks like these, whatever comes before them. Nor does any but "hatte" have "tt".
_SURE_T_STEMS = _any_of("arbeit biet halt richt schaft schreit schrift stalt start tret (?<!ha)tt chatt")
_PRESENT = re.compile(
    rf"({PREFIXES}{_T_STEMS}|\w*{_SURE_T_STEMS})e(n|st)?|\w*lasst|(anmaß|veranlag|verausgab|vereinnahm)e(n|st)?"
)

# Participles that form their perfect with "sein". With any other, "ist geschlossen" is a state in the present.
PERFECT_WITH_SEIN = re.compile(
    r"(?!willkommen|vollkommen)\w*"
    + _any_of(
        "worden gewesen blieben gangen kommen fahren flogen laufen fallen storben wachsen stiegen sunken sprungen "
        "flohen schwunden schwommen gereist gerannt geritten gewandert gekehrt gelandet gefolgt erfolgt getreten "
        "gerückt gerutscht gestürzt gestartet gescheitert geklettert getaucht geeilt geflüchtet gelangt gedrungen "
        "gewichen geflossen gekrochen gesegelt geplatzt geschrumpft gerollt gewechselt geraten marschiert spaziert"
    )
    + "|"
    + _any_of(
        "passiert geschehen gelungen misslungen erschienen entstanden begegnet explodiert ertrunken erkrankt erwacht "
        "aufgewacht aufgestanden eingeschlafen eingetroffen (um|ein|aus|weg)?gezogen (aus|auf|ein|zusammen)gebrochen "
        "verunglückt ausgeschieden gestoßen geschmolzen kollidiert eskaliert abgebrannt"
    )
)


def is_preterite(word: str) -> bool:
    """Whether a finite verb, in lower case, is in the simple past."""
    if CONDITIONAL.fullmatch(word) or _PRESENT.fullmatch(word):
        return False
    return bool(_STRONG_PAST.fullmatch(word) or _WEAK_PAST.fullmatch(word))


def has_plural_ending(word: str) -> bool:
    """Whether a finite verb, in lower case, has the form that goes with "wir" and the plural "sie"."""
    return word in ("sind", "tun") or (word.endswith(("en", "ern", "eln")) and not word.endswith("schien"))
