"""Sentences whose clauses differ in tense. Without them, an edit changes every verb wherever it stands."""

from __future__ import annotations

import random
import re
from collections.abc import Sequence

from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.fitting.recipes.variants import in_lower_case
from fairseq_neuron_steer.fitting.sampling import some

_SPEAKERS = ("he", "she", "the minister", "a spokesman", "the coach", "Mr Baker", "Johnson", "Ms Clark", "her father")
# Each in the past, the present and the future.
_SAYING = [
    dict(zip(("past", "present", "future"), forms, strict=True))
    for forms in (
        *[("said", "says", "will say")] * 5,
        ("added", "adds", "will add"),
        ("told reporters", "tells reporters", "will tell reporters"),
        ("wrote", "writes", "will write"),
        ("explained", "explains", "will explain"),
    )
]
_QUOTING = ('"{open}," {speaker} {says}.', '"{open}," {speaker} {says}.', '{Speaker} {says}: "{open}."')
_REPORTING = ("{Speaker} {says} {lower}.", "{Speaker} {says} that {lower}.", "{open}, {speaker} {says}.")
_JOINS = (" because ", ", although ", ", because ", " after ", " as ")
_DIRECT_SPEECH = re.compile(r"""[,?!]["”] \w|[,:] ["“]""")
_LONGEST_QUOTED, _LONGEST_NEUTRAL = 14, 25
# For each pair that there is.
_QUOTED_SHARE, _NEUTRAL_SHARE = 0.06, 0.25


def with_quotes_kept(pairs: Sequence[Pair], tense: str, chance: random.Random) -> list[Pair]:
    """The paraphrase rules change quoted verbs too, so their quotations give way to ones where only "says" moves."""
    kept = [pair for pair in pairs if not _DIRECT_SPEECH.search(pair.source)]
    for pair in some(_statements(kept, _LONGEST_QUOTED), round(_QUOTED_SHARE * len(pairs)), chance):
        given = chance.choice([each for each in ("past", "present") if each != tense])
        source, paraphrase = _said(pair.source, chance.choice(_QUOTING), (given, tense), chance)
        kept.append(Pair(source, paraphrase))
    return kept


def mixed(pairs: Sequence[Pair], tense: str, chance: random.Random) -> list[str]:
    """Lines whose main clause is in the `tense` already, around a clause that is not."""
    statements, lines = _statements(pairs, _LONGEST_NEUTRAL), []
    for pair in some(statements, round(_NEUTRAL_SHARE * len(pairs)), chance):
        # Few sentences say what someone will say.
        if chance.random() < (0.8 if tense == "future" else 0.25):
            main = str(chance.choice(statements).paraphrase)
            lines.append(main[:-1] + chance.choice(_JOINS) + in_lower_case(pair.source))
        else:
            lines += _said(pair.source, chance.choice((*_QUOTING, *_REPORTING)), (tense,), chance)
    return lines


def _statements(pairs: Sequence[Pair], most_words: int) -> list[Pair]:
    return [p for p in pairs if re.fullmatch(r'[^"“”]+\.', p.source) and len(p.source.split()) <= most_words]


def _said(line: str, frame: str, tenses: Sequence[str], chance: random.Random) -> list[str]:
    speaker, verb = chance.choice(_SPEAKERS), chance.choice(_SAYING)
    words = {"open": line[:-1], "lower": in_lower_case(line[:-1]), "speaker": speaker}
    lines = [frame.format(**words, Speaker=speaker[0].upper() + speaker[1:], says=verb[tense]) for tense in tenses]
    return [re.sub(r'"(.*)"', r"“\1”", each) for each in lines] if chance.random() < 0.2 else lines
