"""Steer t5-small through fairseq's own commands and through neuron-steer, and show the plain and the steered German."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import sentencepiece

WORK = Path("build/demo")
MODEL = WORK / "t5-small"
PIECES = MODEL / "sentencepiece.bpe.model"
FAIRSEQ_FLAGS = f"--path {MODEL}/model.pt -s en -t de --bpe sentencepiece --sentencepiece-model {PIECES}"
FAIRSEQ_FLAGS += " --user-dir fairseq_neuron_steer"
VOICE = "passive2active"
PASSIVES = [
    "The proposal has been rejected by the city council.",
    "The children are being looked after by a neighbour.",
]
OTHER_EDITS = {
    "informal": "Can you help me?",
    "feminine": "The teacher opened the window.",
    "past": "The house is small.",
    "plural": "The child plays in the garden.",
}


def run_process(command: str, text: str) -> str:
    print(f"$ {command}", file=sys.stderr, flush=True)
    program, *words = shlex.split(command)
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *words], input=text, capture_output=True, encoding="utf-8"
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout


def translations(output: str) -> list[str]:
    """The detokenised hypotheses in fairseq's output, in input order."""
    return [
        text
        for _, text in sorted((int(number), text) for number, text in re.findall(r"(?m)^D-(\d+)\t.*\t(.*)", output))
    ]


def main(run: Callable[[str, str], str] = run_process) -> None:
    """`run` takes a command and its standard input, and gives its standard output."""
    if not (MODEL / "model.pt").exists():
        run(f"neuron-steer import-model google-t5/t5-small --output {MODEL}", "")
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(PIECES)).encode(PASSIVES, out_type=str)
    (WORK / "test.en").write_text("".join(" ".join(line) + "\n" for line in pieces), encoding="utf-8")
    dictionaries = f"--srcdict {MODEL}/dict.en.txt --only-source"
    run(f"fairseq-preprocess -s en -t de --testpref {WORK}/test {dictionaries} --destdir {WORK}/data-bin", "")
    shutil.copy(MODEL / "dict.de.txt", WORK / "data-bin")

    generate, steering = f"fairseq-generate {WORK}/data-bin {FAIRSEQ_FLAGS}", f"--steer-vector {VOICE}"
    plain, steered = translations(run(generate, "")), translations(run(f"{generate} {steering}", ""))
    if translations(run(f"fairseq-interactive {MODEL} {FAIRSEQ_FLAGS} {steering}", "\n".join(PASSIVES))) != steered:
        raise SystemExit("fairseq-interactive gave other translations than fairseq-generate")

    vectors = " ".join(f"--steer-vector {name}" for name in OTHER_EDITS)
    typed = "".join(f"{name}={strength}\t{line}\n" for name, line in OTHER_EDITS.items() for strength in (0, 1))
    german = run(f"neuron-steer translate --model {MODEL} {vectors} --steer-inline", typed).splitlines()

    asked = [*((VOICE, line) for line in PASSIVES), *OTHER_EDITS.items()]
    print()
    for (name, english), before, after in zip(asked, plain + german[::2], steered + german[1::2], strict=True):
        print(f"{english}\n    {'plain':16}{before}\n    {name:16}{after}")


if __name__ == "__main__":
    os.chdir(Path(__file__).resolve().parent.parent)
    main()
