"""Fit the ready steering files of t5-small.

python scripts/ready_files/build.py --data DIR [--output DIR] [NAME ...]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from ready_address import to_address
from ready_gender import to_gender
from ready_pairs import Corpora, Material

from fairseq_neuron_steer.files.errors import failures_reported
from fairseq_neuron_steer.fitting.fitter import fit
from fairseq_neuron_steer.fitting.held_back import summary
from fairseq_neuron_steer.translator import Translator

MODEL = "google-t5/t5-small"

# For each file, its training data and the settings that are not fit's defaults.
RECIPES: dict[str, tuple[Callable[[Corpora], Material], dict[str, object]]] = {
    "passive2active": (Corpora.to_active, {"epochs": 2}),
    "passive2active-sparse": (Corpora.to_active_sparsely, {"epochs": 2, "neurons": "1%"}),
    "active2passive": (Corpora.to_passive, {"epochs": 3}),
    "informal": (partial(to_address, name="informal"), {"epochs": 3}),
    "formal": (partial(to_address, name="formal"), {"epochs": 2}),
    "feminine": (partial(to_gender, name="feminine"), {}),
    "masculine": (partial(to_gender, name="masculine"), {"epochs": 2}),
    **{name: (partial(Corpora.to_form, name=name), {}) for name in ("past", "present", "singular", "plural")},
}
# Files that are fitted while another is at work.
FITTED_BESIDE = {"informal": "passive2active"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the public data, laid out as in docs/ready-files.md")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[2] / "user_dir_examples/t5-small")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(RECIPES)}")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in RECIPES]:
        parser.error(f"there is no ready file '{unknown[0]}'")
    model = Translator.load(MODEL, device="cpu")
    corpora = Corpora(args.data, Translator.load(MODEL, precision="int8"))
    for name in args.names or RECIPES:
        make, settings = RECIPES[name]
        material = make(corpora)
        with model.steer(args.output / f"{FITTED_BESIDE[name]}.pt") if name in FITTED_BESIDE else nullcontext():
            steering = fit(model, material.pairs, material.neutral, attribute=name.partition("-")[0], **settings)
        print(f"{name}: {len(material.neutral)} neutral lines; {summary(steering)}", flush=True)
        # The example is a sentence of the training data, which is not ours to pass on.
        del steering.notes["held_back"]["example"]
        steering.save(args.output / f"{name}.pt")


if __name__ == "__main__":
    with failures_reported():
        main()
