"""The options of commands that load a model. fairseq is imported only once one is loaded."""

from __future__ import annotations

import argparse
import os
from dataclasses import replace
from typing import TYPE_CHECKING

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.experiments.model import ModelSource
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.text.splitting import Splitting

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator

HUGGING_FACE = "a Hugging Face name, such as Helsinki-NLP/opus-mt-en-de, or a folder that save_pretrained wrote"
_SPLITTING = {
    "moses": "tokenise with Moses before BPE",
    "dash-splits": "let Moses write well @-@ known",
    "escape": "let Moses write quotes as &quot;",
    "lowercase": "lowercase the source",
    "truecase": "give the first word of a source sentence its usual case",
}


def add_revision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--revision", help="a branch, tag or commit on the hub; the same as NAME@REVISION")


def with_revision(model: str, revision: str | None) -> str:
    """NAME@REVISION is how sweeps, workers and Python take a revision."""
    if revision is None:
        return model
    if os.path.exists(model):
        raise UserError(f"--revision is for a name on the hub, and {model} is on this disk; drop it")
    if "@" in model:
        raise UserError(f"{model} names its revision already; drop --revision")
    return f"{model}@{revision}"


def add_folder_options(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument("--model", required=required, help=f"a model folder; or {HUGGING_FACE}")
    add_revision(parser)
    parser.add_argument("--checkpoint", metavar="FILE", help="in the folder (default: model.pt, or model1.pt and on)")
    parser.add_argument("-s", "--source-lang", metavar="LANG", help="default: the model's own")
    parser.add_argument("-t", "--target-lang", metavar="LANG", help="default: the model's own, if it has only one")
    parser.add_argument(
        "--user-dir", metavar="DIR", help="a package that registers an architecture or edit of your own"
    )
    group = parser.add_argument_group("Splitting text (default: as the model's dictionary shows)")
    for flag, meaning in _SPLITTING.items():
        group.add_argument(f"--{flag}", action=argparse.BooleanOptionalAction, help=meaning)


def splitting(args: argparse.Namespace) -> Splitting:
    return Splitting(args.moses, args.dash_splits, args.escape, args.lowercase, args.truecase)


def add_model_options(parser: argparse.ArgumentParser, required: bool = True) -> None:
    add_folder_options(parser, required)
    parser.add_argument("--device", help="cpu, cuda, cuda:1 (default: a GPU if there is one)")
    RunSettings.add_flags(parser, "Speed")


def model_source(args: argparse.Namespace) -> ModelSource:
    run = RunSettings.from_flags(RunSettings.flags_in(args))
    languages = args.source_lang, args.target_lang
    model = args.model and with_revision(args.model, args.revision)
    return ModelSource(model, args.checkpoint, *languages, run, args.device, args.user_dir, splitting(args))


def load_model(args: argparse.Namespace, model: str | None = None) -> Translator:
    """The model of `add_model_options`; or another `model`, on the same device and path."""
    source = model_source(args)
    if model is None:
        return source.load()
    from fairseq_neuron_steer.text.language_codes import UnknownLanguageError

    other = replace(source, model=model, checkpoint=None, splitting=Splitting())
    try:
        return other.load()
    except UnknownLanguageError:
        # A model into another language is a fair one to compare an encoder with.
        return replace(other, target_lang=None).load()
