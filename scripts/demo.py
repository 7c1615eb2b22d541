"""Steer t5-small through fairseq's own commands, and show plain and steered German side by side."""

from __future__ import annotations

import re
import shlex
import subprocess
import sys
from pathlib import Path

import sentencepiece

ROOT = Path(__file__).resolve().parent.parent
WORK = Path("build/demo")
MODEL = WORK / "t5-small"
PIECES = MODEL / "sentencepiece.bpe.model"
READY = Path("user_dir_examples/t5-small")
PASSIVES = Path("user_dir_examples/passive.en")
FAIRSEQ_FLAGS = f"--path {MODEL}/model.pt -s en -t de --bpe sentencepiece --sentencepiece-model {PIECES}"
FAIRSEQ_FLAGS += " --user-dir fairseq_neuron_steer"
STEERING = f"--steer-vector {READY}/passive2active.pt --steer-topk 50%"
OTHER_EDITS = {
    "informal": "Could you send me your address?",
    "feminine": "The teacher opened the window.",
    "past": "The company sells its old factory.",
    "plural": "The child plays in the garden.",
}


def run(command: str, text: str = "") -> str:
    print(f"$ {command}", file=sys.stderr, flush=True)
    program, *words = shlex.split(command)
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *words], input=text, cwd=ROOT, capture_output=True, encoding="utf-8"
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


def show(rows: list[tuple[str, str, str]]) -> None:
    width = max(len(plain) for _, plain, _ in rows)
    print(f"\n    {'plain':{width}}   steered")
    for english, plain, steered in rows:
        print(f"{english}\n    {plain:{width}}   {steered}")
    print(flush=True)


def main() -> None:
    if not (ROOT / MODEL / "model.pt").exists():
        run(f"neuron-steer import-model google-t5/t5-small --output {MODEL}")
    english = (ROOT / PASSIVES).read_text(encoding="utf-8").splitlines()
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(ROOT / PIECES)).encode(english, out_type=str)
    (ROOT / WORK / "test.en").write_text("".join(" ".join(line) + "\n" for line in pieces), encoding="utf-8")
    dictionaries = f"--srcdict {MODEL}/dict.en.txt --only-source"
    run(f"fairseq-preprocess -s en -t de --testpref {WORK}/test {dictionaries} --destdir {WORK}/data-bin")
    (ROOT / WORK / "data-bin/dict.de.txt").write_bytes((ROOT / MODEL / "dict.de.txt").read_bytes())

    plain = translations(run(f"fairseq-generate {WORK}/data-bin {FAIRSEQ_FLAGS}"))
    steered = translations(run(f"fairseq-generate {WORK}/data-bin {FAIRSEQ_FLAGS} {STEERING}"))
    show(list(zip(english, plain, steered, strict=True)))
    if translations(run(f"fairseq-interactive {MODEL} {FAIRSEQ_FLAGS} {STEERING} --input {PASSIVES}")) != steered:
        raise SystemExit("fairseq-interactive gave other translations than fairseq-generate")
    print("fairseq-interactive gives the same translations.\n", flush=True)

    vectors = " ".join(f"--steer-vector {name}" for name in OTHER_EDITS)
    typed = "".join(f"{name}={strength}\t{line}\n" for name, line in OTHER_EDITS.items() for strength in (0, 1))
    german = run(f"neuron-steer translate --model {MODEL} {vectors} --steer-inline", typed).splitlines()
    labels = [f"{line}  [{name}]" for name, line in OTHER_EDITS.items()]
    show(list(zip(labels, german[::2], german[1::2], strict=True)))


if __name__ == "__main__":
    main()
