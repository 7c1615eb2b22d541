"""The options of commands that load a model. fairseq is imported only once one is loaded."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.experiments.model import ModelSource
from fairseq_neuron_steer.text.splitting import Splitting

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator

_SPLITTING = {
    "moses": "tokenise with Moses before BPE",
    "dash-splits": "let Moses write well @-@ known",
    "escape": "let Moses write quotes as &quot;",
    "lowercase": "lowercase the source",
}


def add_folder_options(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument("--model", required=required, help="a model folder, or a name such as google-t5/t5-small")
    parser.add_argument("--checkpoint", metavar="FILE", help="in the folder (default: model.pt, or model1.pt and on)")
    parser.add_argument("-s", "--source-lang", metavar="LANG", help="default: the model's own")
    parser.add_argument("-t", "--target-lang", metavar="LANG", help="default: the model's own; for T5 de, fr or ro")
    parser.add_argument(
        "--user-dir", metavar="DIR", help="a package that registers an architecture or edit of your own"
    )
    group = parser.add_argument_group("Splitting text (default: as the model's dictionary shows)")
    for flag, meaning in _SPLITTING.items():
        group.add_argument(f"--{flag}", action=argparse.BooleanOptionalAction, help=meaning)


def splitting(args: argparse.Namespace) -> Splitting:
    return Splitting(args.moses, args.dash_splits, args.escape, args.lowercase)


def add_model_options(parser: argparse.ArgumentParser, required: bool = True) -> None:
    add_folder_options(parser, required)
    parser.add_argument("--device", help="cpu, cuda, cuda:1 (default: a GPU if there is one)")
    RunSettings.add_flags(parser, "Speed")


def model_source(args: argparse.Namespace) -> ModelSource:
    run = RunSettings.from_flags(RunSettings.flags_in(args))
    languages = args.source_lang, args.target_lang
    return ModelSource(args.model, args.checkpoint, *languages, run, args.device, args.user_dir, splitting(args))


def load_model(args: argparse.Namespace, model: str | None = None) -> Translator:
    """The model of `add_model_options`; or another `model`, on the same device and path."""
    source = model_source(args)
    if model is None:
        return source.load()
    from fairseq_neuron_steer.modeling.saved_task import UnknownLanguageError

    other = replace(source, model=model, checkpoint=None, splitting=Splitting())
    try:
        return other.load()
    except UnknownLanguageError:
        # A model into another language is a fair one to compare an encoder with.
        return replace(other, target_lang=None).load()
