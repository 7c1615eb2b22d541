"""Fit every ready steering file, each with one `neuron-steer fit` command.

python scripts/ready_files/build.py --data DIR [--output DIR] [FOLDER/NAME ...]
"""

from __future__ import annotations

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from corpora import fitting_text, news

from fairseq_neuron_steer.files.errors import failures_reported

FOLDERS = {
    "t5-small": "--model google-t5/t5-small",
    "t5-small-fr": "--model google-t5/t5-small -t fr",
    "t5-base": "--model google-t5/t5-base",
}
_VOICE = "passive2active active2passive"
_TENSE = "past present future"
_NUMBER = "singular plural"
_GENDER = "feminine masculine"
# In order, with the files that each is fitted beside: of any two, the later one learns to combine with the earlier.
FILES = {
    **{f"t5-small/{name}": "" for name in (*_VOICE.split(), "passive2active-sparse")},
    **{f"t5-small/{name}": _VOICE for name in _TENSE.split()},
    **{f"t5-small/{name}": f"{_VOICE} {_TENSE}" for name in _NUMBER.split()},
    **{f"t5-small/{name}": f"{_VOICE} {_TENSE} {_NUMBER}" for name in _GENDER.split()},
    **{f"t5-small/{name}": f"{_VOICE} {_TENSE} plural feminine" for name in ("informal", "formal")},
    **{f"t5-small-fr/{name}": "" for name in ("informal", "formal")},
    "t5-base/passive2active": "",
    **{f"t5-base/{name}": "passive2active" for name in ("informal", "formal", "feminine")},
}
# The paper's own pairs, as the columns to fit from and to.
_PAPERS_PAIRS = {"passive2active": ("paraphrase", "sentence"), "active2passive": ("sentence", "paraphrase")}
# This one shows what a little raw text gives.
_FROM_NEWS_ALONE = "t5-base/passive2active"


def command(file: str, data: Path, text: Path, output: Path) -> list[str]:
    """Also writes the file's English to `text`."""
    folder, name = file.split("/")
    lines = news(data, for_fitting=True) if file == _FROM_NEWS_ALONE else fitting_text(data)
    text.write_text("\n".join(lines), encoding="utf-8")
    words = ["fit", *FOLDERS[folder].split(), "--attribute", name, "--text", text, "--output", output / f"{file}.pt"]
    if file != _FROM_NEWS_ALONE and (columns := _PAPERS_PAIRS.get(name.partition("-")[0])):
        table = data / "minimal_paraphrases/active_passive.train.tsv"
        words += ["--pairs", table, "--from", columns[0], "--to", columns[1]]
    for other in FILES[file].split():
        words += ["--beside", output / folder / f"{other}.pt"]
    return list(map(str, words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the public data, laid out as in docs/data.md")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[2] / "user_dir_examples")
    parser.add_argument("files", nargs="*", metavar="FOLDER/NAME", help=f"default: all of {', '.join(FILES)}")
    args = parser.parse_args()
    if unknown := [file for file in args.files if file not in FILES]:
        parser.error(f"there is no ready file '{unknown[0]}'")
    with tempfile.TemporaryDirectory() as scratch:
        for file in args.files or FILES:
            words = command(file, args.data, Path(scratch, "english.txt"), args.output)
            print("neuron-steer", shlex.join(words), flush=True)
            if status := subprocess.call([Path(sys.executable).with_name("neuron-steer"), *words]):
                sys.exit(status)


if __name__ == "__main__":
    with failures_reported():
        main()
