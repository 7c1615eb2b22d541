"""Entry point. Only the chosen command's module is imported, so light commands start at once."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from fairseq_neuron_steer.files.errors import PROGRAM, UserError, failures_reported
from fairseq_neuron_steer.files.process import set_up_command

# Each is a module of this package with add_arguments(parser) and run(args).
COMMANDS = {
    "translate": "translate plain text, with any edits",
    "record": "write a model's activations on a text",
    "export": "convert an activation file for NeuroX or NumPy",
    "fit": "fit a steering file on pairs of sentences",
    "score": "measure attribute rates, BLEU and chrF",
    "paraphrase": "make minimal pairs from English text",
    "correlate": "correlate neurons across paraphrases, controls or models",
    "probe": "train probes on neurons, and rank them",
    "trace": "find the neurons, heads and words that make two translations differ",
    "explore": "write a page that shows what each neuron responds to",
    "serve": "start the playground and the HTTP API",
    "sweep": "run a grid of steering settings, and report on it",
    "import-model": "turn a Hugging Face model into a fairseq model folder",
    "generate": "fairseq-generate, with a model folder's flags filled in",
    "interactive": "fairseq-interactive, with a model folder's flags filled in",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> None:
    set_up_command()
    words = list(sys.argv[1:] if argv is None else argv)
    parser = _Parser(prog=PROGRAM, description="Record, rank and edit the neurons of a translation model.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    with failures_reported():
        for name, summary in COMMANDS.items():
            subparser = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
            if words[:1] == [name]:
                command = importlib.import_module(f"{__package__}.{name.replace('-', '_')}")
                command.add_arguments(subparser)
        args, unknown = parser.parse_known_args(words or ["--help"])
        # generate and interactive hand every flag that they do not know to fairseq.
        if hasattr(args, "fairseq_flags"):
            args.fairseq_flags = unknown
        elif unknown:
            parser.error(f"unrecognized arguments: {' '.join(unknown)}")
        command.run(args)
