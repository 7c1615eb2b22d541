"""neuron-steer score: attribute rates, BLEU and chrF, alone or against a baseline."""

from __future__ import annotations

import argparse
import sys

from fairseq_neuron_steer.cli.options import add_text_input
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import input_name, is_standard_stream, read_lines
from fairseq_neuron_steer.files.output import refuse_overwriting, text_output, write_json
from fairseq_neuron_steer.files.process import keep_torch_out_of_spacy
from fairseq_neuron_steer.files.tables import TableWriter
from fairseq_neuron_steer.language.detectors import find_attributes, known_attributes
from fairseq_neuron_steer.language.pipelines import refuse_other_language
from fairseq_neuron_steer.language.scoring.report import Report, format_label
from fairseq_neuron_steer.language.scoring.scorer import RESAMPLES, SEED, WORST_LINES, line_up, score
from fairseq_neuron_steer.language.scoring.summary import summarize


def add_arguments(parser: argparse.ArgumentParser) -> None:
    known = "; ".join(f"{lang}: {', '.join(table)}" for lang, table in known_attributes().items())
    add_text_input(parser)
    add = parser.add_argument
    add("--lang", help="the text's language: any for BLEU and chrF, and see --detect")
    add("--detect", action="extend", nargs="+", default=[], metavar="NAME", help=f"one or more attributes ({known})")
    add("--reference", action="extend", nargs="+", default=[], metavar="FILE", help="one or more, for BLEU and chrF")
    add("--baseline", metavar="FILE", help="the unedited translation, to see what an edit changed")
    add("--source", metavar="FILE", help="the text that was translated, to check the meaning against")
    add("--source-lang", default="en", metavar="LANG", help="of --source (default: %(default)s)")
    add("--table", metavar="FILE", help="write a row for each line: its number, text, labels and failed checks")
    add("--output", metavar="FILE", help="write each line's label, with a tab between attributes")
    add("--json", action="store_true", help="print the report as JSON")
    add("--resamples", type=int, default=RESAMPLES, metavar="N", help="for intervals and p (default: %(default)s)")
    add("--seed", type=int, default=SEED, metavar="N", help="of the resampling (default: %(default)s)")
    add("--worst", type=int, default=WORST_LINES, metavar="N", help="failing lines to show (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    paths = [args.input, *args.reference, *(path for path in (args.baseline, args.source) if path is not None)]
    _check(args, paths)
    texts = [(input_name(path), list(read_lines(path, args.encoding))) for path in paths]
    lines, *references = line_up(texts)
    source = None if args.source is None else references.pop()
    baseline = None if args.baseline is None else references.pop()
    if args.detect:
        refuse_other_language(lines + (baseline or []), args.lang, input_name(args.input))
    options = {"resamples": args.resamples, "seed": args.seed, "worst": args.worst}
    with keep_torch_out_of_spacy():
        report = score(lines, args.lang, args.detect, references, baseline, source, args.source_lang, **options)

    if args.output is not None:
        with text_output(args.output) as stream:
            for labels in zip(*report.labels.values(), strict=True):
                stream.write("\t".join(map(format_label, labels)).strip() + "\n")
    if args.table is not None:
        _write_table(args.table, lines, report)
    if args.json:
        write_json(None, report.to_dict())
    elif "-" in (args.output, args.table):
        print(summarize(report, args.worst), file=sys.stderr)
    else:
        with text_output(None) as stream:
            print(summarize(report, args.worst), file=stream)


def _write_table(path: str, lines: list[str], report: Report) -> None:
    reasons = {failure.line: "; ".join(failure.reasons) for failure in report.failures or ()}
    with text_output(path) as stream:
        table = TableWriter(
            stream, ["line", "text", *report.labels, "failed checks"], "," if path.lower().endswith(".csv") else "\t"
        )
        for number, (line, *labels) in enumerate(zip(lines, *report.labels.values(), strict=True), start=1):
            table.write([number, line, *map(format_label, labels), reasons.get(number, "")])


def _check(args: argparse.Namespace, paths: list[str | None]) -> None:
    if not find_attributes(args.lang, args.detect):
        if args.output is not None:
            raise UserError("--output writes the labels of --detect; name an attribute, such as --detect passive")
        if len(paths) == 1:
            raise UserError("there is nothing to measure; give --detect, --reference, --baseline or --source")
    if args.json + [args.output, args.table].count("-") > 1:
        raise UserError("of --json, --output - and --table -, two would both write to standard output; name a file")
    if sum(map(is_standard_stream, paths)) > 1:
        raise UserError("only one text can come from standard input; give the others as files")
    refuse_overwriting([args.output, args.table], paths)
