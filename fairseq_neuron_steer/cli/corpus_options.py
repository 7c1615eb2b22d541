"""What translate and record share: a model, edits, a text, and where the work runs."""

from __future__ import annotations

import argparse
import os

from fairseq_neuron_steer.checking.results import Tally
from fairseq_neuron_steer.cli.model_options import add_model_options, model_source
from fairseq_neuron_steer.cli.options import add_text_input
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import Flags, SteeringSettings
from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.experiments.corpus import Corpus, Work, run_corpus
from fairseq_neuron_steer.experiments.runners import running
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import is_standard_stream
from fairseq_neuron_steer.files.output import refuse_overwriting


def add_cluster(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on this Dask scheduler's workers (default: here)")


def add_corpus_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    add_text_input(parser)
    parser.add_argument(
        "--skip-overlong",
        "--skip-invalid-size-inputs-valid-test",
        action="store_true",
        help="leave a line that is too long for the model empty, instead of stopping",
    )
    add_cluster(parser)
    parser.add_argument(
        "--resume",
        action="store_true",
        help="keep finished work in OUTPUT.resume/ until the end, and go on from what an earlier run left there",
    )
    SteeringSettings.add_flags(parser, "Steering")


def process_corpus(
    args: argparse.Namespace, search: Search | None = None, is_checked: bool = False, report: str | None = None
) -> Tally:
    """Translate to --output if there is a `search`, and record if the flags ask for it."""
    flags = Flags.from_args(args)
    outputs = (
        ([args.output] if search else []) + ([flags.record.path] if flags.record else []) + ([report] if report else [])
    )
    if args.resume and is_standard_stream(outputs[0]):
        raise UserError("--resume keeps its work beside the output; give --output FILE")
    refuse_overwriting(outputs, [args.input, *flags.steering.files()])
    if not is_standard_stream(args.input):
        os.stat(args.input)  # a mistyped path does not wait for the model
    with running(model_source(args), args.cluster) as runner:
        refuse_overwriting(outputs, [*runner.model.files, *runner.model.folder.data_files()])
        members = runner.model.translator.engine.describe() if flags.steering.has_edits else []
        plan = Plan.build(flags.steering, members, args.encoding)
        corpus = Corpus(args.input, args.encoding, args.skip_overlong)
        return run_corpus(runner, Work(plan, search, flags.record, is_checked), corpus, outputs[0], args.resume, report)
