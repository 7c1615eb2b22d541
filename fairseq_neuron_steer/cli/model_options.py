"""The options of commands that load a model. fairseq is imported only once one is loaded."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.experiments.model import ModelSource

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


def model_source(args: argparse.Namespace) -> ModelSource:
    run = RunSettings.from_flags(RunSettings.flags_in(args))
    return ModelSource(args.model, args.checkpoint, args.source_lang, args.target_lang, run, args.device, args.user_dir)


def load_model(args: argparse.Namespace, model: str | None = None) -> Translator:
    """The model of `add_model_options`; or another `model`, with the same languages, device and path."""
    source = model_source(args)
    return (source if model is None else replace(source, model=model, checkpoint=None)).load()
