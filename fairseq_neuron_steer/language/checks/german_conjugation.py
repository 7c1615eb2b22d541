"""A German verb as it goes with "du", from the form that goes with "Sie"."""

from __future__ import annotations

import re

from fairseq_neuron_steer.language.detectors.german_verbs import PREFIXES


def _table(pairs: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in pairs.split())


# These are never commands here.
AUXILIARIES = _table(
    "sind:bist waren:warst haben:hast werden:wirst können:kannst müssen:musst dürfen:darfst wollen:willst mögen:magst "
    "sollen:sollst wissen:weißt"
)
# The strong verbs, whose stem changes with "du".
_STEMS = _table(
    "geb:gib nehm:nimm sprech:sprich helf:hilf seh:sieh les:lies ess:iss gess:giss fress:friss mess:miss treff:triff "
    "werf:wirf werb:wirb sterb:stirb brech:brich stech:stich pfehl:pfiehl fehl:fiehl stehl:stiehl tret:tritt berg:birg "
    "fahr:fähr trag:träg schlag:schläg lass:läss halt:hält fall:fäll fang:fäng schlaf:schläf lauf:läuf wasch:wäsch "
    "wachs:wächs rat:rät lad:läd grab:gräb blas:bläs stoß:stöß"
)
# Every other command takes an -e, which is never wrong.
_SHORT_COMMANDS = {
    *[
        "geh",
        "komm",
        "lass",
        "mach",
        "sag",
        "schau",
        "hör",
        "denk",
        "bleib",
        "hab",
        "tu",
        "hol",
        "bring",
        "zeig",
        "frag",
        "schreib",
        "schick",
        "ruf",
        "pass",
    ]
}
_STRONG = re.compile(rf"(?!beantr|beauftr|veranl|verfehl|fehl)({PREFIXES})({'|'.join(_STEMS)})")


def du_form(verb: str, is_command: bool = False) -> str:
    """In lower case."""
    if is_command and verb in ("seien", "sind"):
        return "sei"
    if verb in AUXILIARIES and not is_command:
        return AUXILIARIES[verb]
    stem = re.sub("e?n$", "", verb)
    if strong := _STRONG.fullmatch(stem):
        changed = strong[1] + _STEMS[strong[2]]
        if not is_command:
            return changed + ("t" if changed.endswith(("s", "ß")) else "st")
        return changed if "i" in _STEMS[strong[2]] else stem + "e" * stem.endswith(("t", "d"))
    needs_e = re.search(r"([td]|[^aeiouäöülrhmn][mn]|chn)$", stem) is not None
    if is_command:
        stem = re.sub(r"(?<=\w{3})el$", "l", stem) if verb.endswith("eln") else stem
        return stem + "e" * (stem not in _SHORT_COMMANDS)
    return stem + ("est" if needs_e or stem == "sei" else "t" if stem.endswith(("s", "ß", "z", "x")) else "st")
