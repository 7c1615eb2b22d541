"""`score` and `paraphrase` on newstest2019, against plain spaCy scripts and sacreBLEU's own command."""

from __future__ import annotations

import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from measuring import NEWS, NEWS_REFERENCE, Row, command_cost, process_cost, write_lines

from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.language.languages import languages

PARSE = """
import spacy, sys
pipeline = spacy.load(sys.argv[1], exclude=["ner"])
for _ in pipeline.pipe(map(str.strip, open(sys.argv[2], encoding="utf-8")), batch_size=64):
    pass
"""
GERMAN = "spaCy", ["-c", PARSE, languages()["de"].pipeline, "output"]
ENGLISH = "spaCy", ["-c", PARSE, languages()["en"].pipeline, "source"]
SACREBLEU = "sacreBLEU", shlex.split("-m sacrebleu reference -i baseline output -m bleu chrf --paired-bs -f text")
JOBS = {
    "score --input output --lang de --detect passive": GERMAN,
    "score --input output --lang de --detect voice,address,tense,gender,number": GERMAN,
    "score --input output --reference reference --baseline baseline": SACREBLEU,
    "paraphrase --input source --to passive --output made.tsv --no-fluency": ENGLISH,
    "paraphrase --input source --to passive --output made.tsv": ENGLISH,
}


def rows(args: Namespace, work: Path) -> Iterator[Row]:
    reference = list(read_lines(args.data / NEWS_REFERENCE))
    # Stand-ins for two systems: the reference without each line's last word, and with an article changed as well.
    baseline = [line.rpartition(" ")[0] for line in reference]
    write_lines(work / "source", read_lines(args.data / NEWS))
    write_lines(work / "reference", reference)
    write_lines(work / "baseline", baseline)
    write_lines(work / "output", (line.replace(" die ", " das ") for line in baseline))
    for command, (peer, words) in JOBS.items():
        ours, theirs = command_cost(command, work), process_cost([sys.executable, *words], work)
        yield f"`{command}`", str(ours), f"{peer} {theirs}", f"{theirs.seconds / ours.seconds:.1f}x"
