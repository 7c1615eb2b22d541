"""The options of commands that load a model. fairseq is imported only once one is loaded."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from fairseq_neuron_steer.edits.settings import RunSettings

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator


def add_folder_options(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument("--model", required=required, help="a model folder, or a name such as google-t5/t5-small")
    parser.add_argument("--checkpoint", metavar="FILE", help="in the folder (default: model.pt, or model1.pt and on)")
    parser.add_argument("-s", "--source-lang", metavar="LANG", help="default: the model's own")
    parser.add_argument("-t", "--target-lang", metavar="LANG", help="default: the model's own; for T5 de, fr or ro")
    parser.add_argument(
        "--user-dir", metavar="DIR", help="a package that registers an architecture or edit of your own"
    )


def add_model_options(parser: argparse.ArgumentParser, required: bool = True) -> None:
    add_folder_options(parser, required)
    parser.add_argument("--device", help="cpu, cuda, cuda:1 (default: a GPU if there is one)")
    RunSettings.add_flags(parser, "Speed")


def load_model(args: argparse.Namespace, model: str | None = None) -> Translator:
    """The model of `add_model_options`; or another `model`, run on the same device and path."""
    settings = RunSettings.from_flags(RunSettings.flags_in(args))
    from fairseq_neuron_steer.translator import Translator

    choice = {key: getattr(args, key) for key in ("checkpoint", "source_lang", "target_lang") if model is None}
    return Translator.load(model or args.model, device=args.device, user_dir=args.user_dir, **choice, **vars(settings))
