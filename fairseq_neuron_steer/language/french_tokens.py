"""French words as the parser's treebank has them.

spaCy's own rules cut "peux-tu" and "l' eau" in three, and its parser has never seen a curly apostrophe.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.fault import UNKNOWN

if TYPE_CHECKING:
    from spacy.tokens import Doc
    from spacy.vocab import Vocab

_PRONOUN = r"-(?:t-)?(?:je|tu|ils?|elles?|on|nous|vous|ce|moi|toi|les?|la|lui|leur|en|y|[mt](?=['’]))"
# The "le" of "Bar-le-Duc" is no pronoun, and that of "donne-le-moi" is.
_JOINED = rf"{_PRONOUN}(?=(?:{_PRONOUN})*(?![\w-]))['’]?"
WORD = (
    r"(?i:aujourd['’]hui|quelqu['’]une?\b|(?:rendez|garde-à)-vous|(?:[cdjlmnst]|\w*qu)['’]"
    rf"|(?<=\w){_JOINED}|(?-i:(?:MM?|[A-Z]|Dr|etc)\.(?= \w))|\d+(?:[.,]\d+)+|(?:\w|{UNKNOWN})+(?:(?!{_JOINED})-\w+)*)"
)
_TOKEN = re.compile(rf"({WORD}|\.\.\.|\S|\s+)( ?)")


def tokenise(vocab: Vocab, text: str) -> Doc:
    """The text is kept as it is. A token's `norm_` is in lower case, with a straight apostrophe.

    T5 has no "Ê", and opens a question with "<unk>tes-vous", in which "tes" would pass for "your".
    """
    from spacy.tokens import Doc

    found = _TOKEN.findall(text)
    doc = Doc(vocab, [word for word, _ in found], [bool(space) for _, space in found])
    for token in doc:
        token.norm_ = token.lower_.replace("’", "'").replace(f"{UNKNOWN}tes", "êtes")
    return doc
