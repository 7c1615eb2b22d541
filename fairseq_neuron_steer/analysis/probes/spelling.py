"""Recognising a word in NeuroX's files, which hold its tokeniser's pieces: "▁The", "play##ing", "ĠcafÃ©"."""

from __future__ import annotations

import re
import unicodedata

_MARKS = re.compile(r"##|@@|</w>|[▁\s]")
_UNKNOWN = re.compile(r"(?:▁?(?:\[UNK\]|<unk>))+")
# Byte-level BPE (GPT-2, RoBERTa) writes the bytes that do not print as the characters from U+0100 on.
_BYTE_OF = dict(enumerate([*range(33), *range(127, 161), 173], start=0x100))


def spells(pieces: str, word: str) -> bool:
    """Whether a tokeniser could make `pieces` of `word`. It may drop case and accents, and not know some letters."""
    as_bytes = pieces.translate(_BYTE_OF).encode("latin-1", "backslashreplace").decode(errors="replace")
    patterns = (".+".join(re.escape(_bare(part)) for part in _UNKNOWN.split(text)) for text in (pieces, as_bytes))
    return any(re.fullmatch(pattern, _bare(word)) for pattern in patterns)


def _bare(text: str) -> str:
    """Without the marks of pieces, case, accents and invisible characters. XLNet also rewrites `` and ''."""
    text = re.sub("``|''", '"', _MARKS.sub("", unicodedata.normalize("NFKD", text))).casefold()
    return "".join(letter for letter in text if unicodedata.category(letter) not in ("Mn", "Cc", "Cf"))
