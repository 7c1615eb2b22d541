"""Train four very small English-German models, to try `correlate` and `probe` with --other-model.

python scripts/studies/train_small_models.py --data DIR --output DIR

They differ in their seed, or in how they split the source. Each sees a few thousand sentence pairs
for about a minute, so they show what training starts to put in an encoder; they cannot translate.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import sentencepiece

from fairseq_neuron_steer.files.lines import read_lines

PARALLEL = [
    ("wmt19/newstest2019-src.eng.txt", "wmt19/newstest2019-ende-ref.de"),
    ("mt_geneval/geneval-sentences-feminine-dev.en_de.en", "mt_geneval/geneval-sentences-feminine-dev.en_de.de"),
]
LONGEST = 35
# Transformers, because LSTMs trained this briefly saturate and learn only the target's word frequencies.
ARCHITECTURE = [
    *("--arch=transformer", "--encoder-layers=2", "--decoder-layers=1", "--encoder-embed-dim=64"),
    *("--decoder-embed-dim=64", "--encoder-ffn-embed-dim=128", "--decoder-ffn-embed-dim=128"),
    *("--encoder-attention-heads=2", "--decoder-attention-heads=2"),
]
# name: how the source is split, and the seed
MODELS = {"seed1": ("bpe", 1), "seed2": ("bpe", 2), "words": ("words", 1), "characters": ("characters", 1)}


def tokenised_pairs(data: Path) -> list[tuple[str, str]]:
    def tokenised(path: Path) -> list[str]:
        return [" ".join(re.findall(r"'?\w+|\S", line)) for line in read_lines(path)]

    pairs = [pair for en, de in PARALLEL for pair in zip(tokenised(data / en), tokenised(data / de), strict=True)]
    return [pair for pair in pairs if all(0 < len(side.split()) <= LONGEST for side in pair)]


def splitter(unit: str, english: list[str], folder: Path) -> Callable[[str], str]:
    if unit == "words":
        return str
    if unit == "characters":
        return lambda line: " ".join(line.replace(" ", "▁"))
    path = folder / "sentencepiece.bpe.model"
    with open(path, "wb") as model:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(english), model_writer=model, model_type="bpe", vocab_size=2000, minloglevel=2
        )
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return lambda line: " ".join(pieces.encode(line, out_type=str))


def train(name: str, pairs: list[tuple[str, str]], work: Path) -> Path:
    unit, seed = MODELS[name]
    folder = work / name
    folder.mkdir()
    split = splitter(unit, [english for english, _ in pairs], folder)
    (work / "train.en").write_text("".join(split(english) + "\n" for english, _ in pairs), "utf-8")
    (work / "train.de").write_text("".join(german + "\n" for _, german in pairs), "utf-8")
    preprocess = ["-s=en", "-t=de", f"--trainpref={work}/train", f"--destdir={folder}"]
    preprocess += ["--thresholdsrc=2", "--nwordstgt=1000"]
    training = [
        str(folder),
        f"--save-dir={work}",
        *ARCHITECTURE,
        f"--seed={seed}",
        "--max-epoch=5",
        "--batch-size=32",
        "--cpu",
    ]
    training += [
        "--optimizer=adam",
        "--lr=0.005",
        "--lr-scheduler=inverse_sqrt",
        "--warmup-updates=50",
        "--clip-norm=1",
    ]
    training += ["--dropout=0", "--disable-validation", "--no-epoch-checkpoints", "--no-save-optimizer-state"]
    for command, words in (("preprocess", preprocess), ("train", [*training, "--num-workers=0"])):
        subprocess.run([sys.executable, "-m", f"fairseq_cli.{command}", *words], check=True, stdout=sys.stderr)
    (work / "checkpoint_last.pt").replace(folder / "model.pt")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()
    pairs = tokenised_pairs(args.data)
    args.output.mkdir(parents=True, exist_ok=True)
    for name in MODELS:
        if not (args.output / name).exists():
            with tempfile.TemporaryDirectory(dir=args.output) as work:
                train(name, pairs, Path(work)).rename(args.output / name)
        print(f"{args.output / name}: trained on {len(pairs):,} pairs", flush=True)


if __name__ == "__main__":
    main()
