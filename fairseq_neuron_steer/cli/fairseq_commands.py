"""Running one of fairseq's two commands in this process, with a model folder's flags filled in."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from pathlib import Path

from fairseq_neuron_steer.cli.model_options import add_folder_options, splitting, with_revision


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder_options(parser)
    parser.set_defaults(fairseq_flags=[])
    parser.epilog = (
        "Every other flag goes to fairseq, the steering flags of 'neuron-steer translate --help' included. "
        "A folder of binarised data may be named, as fairseq takes it; the default is the model's folder."
    )


def run_fairseq(command: str, args: argparse.Namespace) -> None:
    from fairseq_neuron_steer.modeling.folders import ModelFolder, import_user_dir
    from fairseq_neuron_steer.modeling.saved_task import command_flags
    from fairseq_neuron_steer.translator import LENGTH_LIMIT

    import_user_dir(args.user_dir)
    model = with_revision(args.model, args.revision)
    folder = ModelFolder.find(model, args.checkpoint, args.source_lang, args.target_lang, splitting(args))
    state, task = folder.open()
    settings = {"user_dir": Path(__file__).parent.parent, "path": os.pathsep.join(map(str, folder.checkpoints))}
    for step, own in folder.text_settings(task).items():
        if own is not None:
            settings |= {step: own.pop("_name"), **own}
    settings |= command_flags(state["cfg"].task) | LENGTH_LIMIT
    del state
    flags = {f"--{name.replace('_', '-')}": value for name, value in settings.items() if value is not False}
    # The user's flags come last, so they win.
    words = [flag if value is True else f"{flag}={value}" for flag, value in flags.items()] + args.fairseq_flags
    flagged = zip(["", *args.fairseq_flags], args.fairseq_flags, strict=False)
    if not any(
        any(Path(word).glob("dict*.txt")) and before != "--results-path"
        for before, word in flagged
        if os.path.isdir(word)
    ):
        words.insert(0, str(folder.path))
    given, sys.argv = sys.argv, [f"fairseq-{command}", *words]
    try:
        importlib.import_module(f"fairseq_cli.{command}").cli_main()
    finally:
        sys.argv = given
