from __future__ import annotations

import argparse

from fairseq_neuron_steer.cli.model_options import HUGGING_FACE, add_revision, with_revision


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help=HUGGING_FACE)
    add_revision(parser)
    parser.add_argument("--output", required=True, metavar="DIR", help="the model folder to write")
    parser.add_argument("-s", "--source-lang", metavar="LANG", help="the folder's default (default: the model's own)")
    parser.add_argument("-t", "--target-lang", metavar="LANG", help="likewise; for T5 de, fr or ro (default: de)")


def run(args: argparse.Namespace) -> None:
    from fairseq_neuron_steer.modeling.importers.folder import import_model
    from fairseq_neuron_steer.modeling.importers.repository import Repository

    repository = Repository(with_revision(args.name, args.revision))
    import_model(repository, args.output, (args.source_lang, args.target_lang))
    print(f"wrote {args.output}" + (f" from revision {repository.revision}" if repository.revision else ""))
