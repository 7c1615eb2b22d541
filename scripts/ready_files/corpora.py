"""Which public English the ready files are fitted on, and which is kept for measuring them."""

from __future__ import annotations

import random
from pathlib import Path

from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.files.tables import read_columns

_NEWS_FOR_FITTING = 1000
_SIMPLE_SENTENCES = 2500


def news(data: Path, for_fitting: bool) -> list[str]:
    lines = list(read_lines(data / "wmt19/newstest2019-src.eng.txt"))
    return lines[:_NEWS_FOR_FITTING] if for_fitting else lines[_NEWS_FOR_FITTING:]


def fitting_text(data: Path) -> list[str]:
    """News, web text, Wikipedia, conversation, and the Parallel Meaning Bank's short sentences."""
    web = [line for part in ("dev", "test") for line in _commented(data / f"ud/en_ewt-ud-{part}.conllu", "# text =")]
    wikipedia = [
        line
        for half, gender in enumerate(("feminine", "masculine"))
        for line in list(read_lines(data / f"mt_geneval/geneval-sentences-{gender}-dev.en_de.en"))[half::2]
    ]
    simple = _commented(data / "pmb_semtags/en.gold.train.conll", "# raw sent =")
    return [
        *news(data, for_fitting=True),
        *read_columns(data / "minimal_paraphrases/active_passive.train.tsv", ["sentence"])[0],
        *(line for line in web if len(line.split()) >= 5 and line[0].isupper() and line[-1] in '.?!"'),
        *wikipedia,
        *(
            line
            for table in ("train", "french.train")
            for line in read_columns(data / f"cocoa_mt/{table}.tsv", ["source"])[0]
        ),
        *random.Random(0).sample(simple, _SIMPLE_SENTENCES),
    ]


def _commented(path: Path, label: str) -> list[str]:
    """The sentences that a CoNLL file spells out in its comments."""
    return [line.removeprefix(label).strip() for line in read_lines(path) if line.startswith(label)]
