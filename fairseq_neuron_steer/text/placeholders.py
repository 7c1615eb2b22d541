"""The stretches of a line that are not language: placeholders, tags, URLs, paths and identifiers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

_END = r"""[^\s<>"'“”’.,;:!?)\]]"""
_PROTECTED = re.compile(
    rf"""(?P<markup>
        </?[A-Za-z][\w:.-]*(?:\s[^<>]*)?/?> | </?\d+/?> | <!--[^<>]*--> | &\#?\w+; | \\[nrt] | \[\ ?\d+\ ?\]
      | \[/?(?:b|i|u|url|img|code|quote)(?:=[^\]]*)?\] | \*\* | (?<![\w*])\*(?=[^\W\d]) | (?<=[^\W\d])\*(?![\w*])
    ) | (?P<word>
        [$\#%]?\{{(?:[^{{}}]|\{{[^{{}}]*\}})*\}} | `[^`]+` | %\w+%
      | (?<!\d)%(?:\(\w+\)|\d+\$)?[-+0\#]?\d*(?:\.\d+)?l{{0,2}}[sdifuxr@](?![a-z]{{2}}) | (?<![\w%])%\d(?!\d)
      | (?<!\w)(?:[A-Za-z][\w+]{{1,15}}://|www\.)[^\s<>"]*{_END}
      # A folder's name may have spaces in it, if a path goes on after it.
      | (?<!\w)(?:[A-Za-z]:\\|\\\\)(?:[\w.()-]+(?:\ [\w()-]+){{0,3}}\\)*[^\s<>"]*{_END}
      | (?<!\w)(?:(?:~|\.\.?)/|(?<![/<])/(?=[\w.-]+/))(?:[\w.-]+(?:\ [A-Z]\w*){{0,2}}/)*[^\s<>"]*{_END}
      | (?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+ | (?<![\w&])[@\#][^\W\d]\w+ | \$[A-Z_]{{2,}}\w*
      | (?<![\w./-])[\w./-]+\.(?:txt|pdf|csv|json|xml|html?|docx?|xlsx?|zip|png|jpe?g|exe|log|ya?ml|ini|py|js)\b
      | (?<![\w.@-])[\w.-]+\.(?:com|org|net|edu|gov|io|eu|de|fr|uk)\b(?:/[^\s<>"]*{_END})?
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


def without_placeholders(text: str) -> str:
    return _PROTECTED.sub("", text)


def miscounted(values: Iterable[str], source: str, translation: str) -> list[str]:
    return [value for value in dict.fromkeys(values) if translation.count(value) != source.count(value)]
