"""The stretches of a line that are not language: placeholders, tags, URLs, paths and identifiers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

_END = r"""[^\s<>"'“”’.,;:!?)\]]"""
_PROTECTED = re.compile(
    rf"""(?P<markup>
        </?[A-Za-z][\w:.-]*(?:\s[^<>]*)?/?> | </?\d+/?> | <!--[^<>]*--> | &\#?\w+; | \\[nrt] | \[\ ?\d+\ ?\]
      | \[/?(?:b|i|u|url|img|code|quote)(?:=[^\]]*)?\] | \*\*
    ) | (?P<word>
        [$\#%]?\{{(?:[^{{}}]|\{{[^{{}}]*\}})*\}} | `[^`]+` | %\w+%
      | (?<!\d)%(?:\(\w+\)|\d+\$)?[-+0\#]?\d*(?:\.\d+)?l{{0,2}}[sdifuxr@](?![a-z]{{2}}) | (?<![\w%])%\d(?!\d)
      | (?<!\w)(?:[A-Za-z][\w+]{{1,15}}://|www\.|[A-Za-z]:\\|\\\\|(?:~|\.\.?)/|(?<![/<])/(?=[\w.-]+/))[^\s<>"]*{_END}
      | (?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+ | (?<![\w&])[@\#][^\W\d]\w+ | \$[A-Z_]{{2,}}\w*
      | (?<![\w./-])[\w./-]+\.(?:txt|pdf|csv|json|xml|html?|docx?|xlsx?|zip|png|jpe?g|exe|log|ya?ml|ini|py|js)\b
      | \b[^\W_]+(?:_[^\W_]+)+
    )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Span:
    """Markup stands between words, as a tag or an emoji does. Anything else is a part of the sentence."""

    start: int
    end: int
    is_markup: bool


def protected_spans(text: str) -> list[Span]:
    return [Span(*found.span(), found.lastgroup == "markup") for found in _PROTECTED.finditer(text)]


def miscounted(values: Iterable[str], source: str, translation: str) -> list[str]:
    return [value for value in dict.fromkeys(values) if translation.count(value) != source.count(value)]
