"""What translate and record share: a model, edits, a text, and where the work runs."""

from __future__ import annotations

import argparse

from fairseq_neuron_steer.cli.model_options import add_model_options
from fairseq_neuron_steer.cli.options import add_text_input
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import Request, RunSettings, SteeringSettings
from fairseq_neuron_steer.experiments.corpus import Corpus, run_corpus
from fairseq_neuron_steer.experiments.jobs import Search, Work
from fairseq_neuron_steer.experiments.runners import ModelSource, running
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import count_lines, is_standard_stream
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


def model_source(args: argparse.Namespace) -> ModelSource:
    run = RunSettings.from_flags(RunSettings.flags_in(args))
    return ModelSource(args.model, args.checkpoint, args.source_lang, args.target_lang, run, args.device, args.user_dir)


def process_corpus(args: argparse.Namespace, search: Search | None = None) -> None:
    """Translate to --output if there is a `search`, and record if the flags ask for it."""
    request = Request.from_args(args)
    outputs = ([args.output] if search else []) + ([request.record.path] if request.record else [])
    if args.resume and is_standard_stream(outputs[0]):
        raise UserError("--resume keeps its work beside the output; give --output FILE")
    refuse_overwriting(outputs, [args.input, *request.steering.files()])
    count_lines(args.input, args.encoding)  # reports bad bytes before the model loads
    with running(model_source(args), args.cluster) as runner:
        refuse_overwriting(outputs, runner.model.files)
        driver = runner.model.translator.driver
        plan = (
            Plan.build(request.steering, driver.members, args.encoding) if request.steering.has_edits else driver.plan
        )
        corpus = Corpus(args.input, args.encoding, args.skip_overlong)
        run_corpus(runner, Work(plan, search, request.record), corpus, outputs[0], args.resume)
