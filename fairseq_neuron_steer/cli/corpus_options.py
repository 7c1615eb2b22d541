"""What translate and record share: a model, edits, and a text that is checked before work starts."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fairseq_neuron_steer.cli.model_options import add_model_options, load_model
from fairseq_neuron_steer.cli.options import add_text_input
from fairseq_neuron_steer.core.output import refuse_overwriting
from fairseq_neuron_steer.core.plan import Plan
from fairseq_neuron_steer.core.recording import check_recordable
from fairseq_neuron_steer.core.sentences import Sentence
from fairseq_neuron_steer.core.settings import Request, SteeringSettings
from fairseq_neuron_steer.core.text import count_lines, input_name, read_lines

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator


def add_corpus_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    add_text_input(parser)
    parser.add_argument(
        "--skip-overlong",
        "--skip-invalid-size-inputs-valid-test",
        action="store_true",
        help="leave a line that is too long for the model empty, instead of stopping",
    )
    SteeringSettings.add_flags(parser, "Steering")


@contextmanager
def steered_corpus(
    args: argparse.Namespace, request: Request, outputs: list[str | None]
) -> Iterator[tuple[Translator, Iterator[Sentence], int | None]]:
    """The model under its edits, the input's sentences, and their number if the input is a file."""
    refuse_overwriting(outputs, [args.input, *request.steering.files()])
    total, name = count_lines(args.input, args.encoding), input_name(args.input)
    model = load_model(args)
    refuse_overwriting(outputs, model.folder.files() if model.folder else [])

    def sentences(quiet: bool) -> Iterator[Sentence]:
        plan, count = model.driver.plan, 0
        for count, line in enumerate(read_lines(args.input, args.encoding), start=1):
            sentence = model.driver.sources.from_line(line, count - 1, plan, name, args.skip_overlong, quiet)
            if request.record is not None:
                check_recordable(sentence, request.record)
            yield sentence
        if plan.words is not None:
            plan.words.check_count(count)

    has_edits = request.steering.has_edits
    with model.following(
        Plan.build(request.steering, model.driver.members, args.encoding) if has_edits else model.driver.plan
    ):
        if total is not None:
            for _ in sentences(quiet=True):
                pass
        yield model, sentences(quiet=False), total
