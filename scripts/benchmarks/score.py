"""Time `neuron-steer score` against a plain spaCy script and sacreBLEU's own command, start-up included.

python scripts/benchmarks/score.py --data DIR [--lines 150]
"""

from __future__ import annotations

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.language.languages import languages

PLAIN_SPACY = f"""
import spacy
pipeline = spacy.load("{languages()["de"].pipeline}", exclude=["ner"])
docs = pipeline.pipe(open("output", encoding="utf-8").read().splitlines())
print(sum(any(word.head.lemma_ == "werden" and word.tag_ == "VVPP" for word in doc) for doc in docs))
"""
SCORE = [sys.executable, "-c", "from fairseq_neuron_steer.cli.main import main; main()", "score", "--input", "output"]
SPACY = [sys.executable, "-c", PLAIN_SPACY]
SACREBLEU = [sys.executable, "-m", "sacrebleu", "reference", "-i", "baseline", "output", "-m", "bleu", "chrf"]
JOBS = {
    "`--detect passive`": ("--lang de --detect passive", SPACY),
    "five attributes": ("--lang de --detect voice,address,tense,gender,number", SPACY),
    "`--reference --baseline`": (
        "--reference reference --baseline baseline",
        [*SACREBLEU, "--paired-bs", "-f", "text"],
    ),
}


def seconds(command: list[str], folder: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="holds wmt19")
    parser.add_argument("--lines", type=int, default=1997)
    args = parser.parse_args()
    reference = list(itertools.islice(read_lines(args.data / "wmt19/newstest2019-ende-ref.de"), args.lines))
    # Stand-ins for two systems: the reference without each line's last word, and with an article changed as well.
    baseline = [line.rpartition(" ")[0] for line in reference]
    texts = {
        "reference": reference,
        "baseline": baseline,
        "output": [line.replace(" die ", " das ") for line in baseline],
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in texts.items():
            Path(folder, name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        for job, (flags, other) in JOBS.items():
            ours, theirs = seconds([*SCORE, *flags.split()], folder), seconds(other, folder)
            print(f"| {job} | {len(reference):,} | {ours:.1f} s | {theirs:.1f} s | {theirs / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
