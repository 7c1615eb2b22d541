"""From a file of sentences, or a table of them, to a table of pairs."""

from __future__ import annotations

import itertools
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field

from fairseq_neuron_steer.files import tables
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike, count_lines, input_name, is_standard_stream, read_lines
from fairseq_neuron_steer.files.output import refuse_overwriting, text_output
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.files.tables import Row, Table, TableWriter
from fairseq_neuron_steer.language.paraphrase.engine import paraphrase

SENTENCE = "sentence"
_FLUENCY_COLUMNS = ["fluency_gpt2", "fluency_slor"]
_TITLE_LINES = 20
_MAX_WORDS_IN_A_COLUMN_NAME = 3


@dataclass
class Summary:
    converted: int = 0
    skipped: Counter[str] = field(default_factory=Counter)


def paraphrase_file(
    source: PathLike | None,
    output: PathLike | None,
    to: str,
    *,
    column: str | None = None,
    encoding: str = "utf-8",
    skipped: PathLike | None = None,
    fluency: bool = True,
    amr: PathLike | None = None,
    nomlex: PathLike | None = None,
) -> Summary:
    """Write a row for each sentence that converts, and to `skipped` a row for each other one.

    None is standard input for `source` and standard output for `output`.
    """
    refuse_overwriting([output, skipped], [source, amr, nomlex])
    if skipped is not None and is_standard_stream(skipped) and is_standard_stream(output):
        raise UserError("the pairs and the skipped lines cannot share standard output; give one a file name")
    total = count_lines(source, encoding)
    table = _read(source, column, encoding)
    column = column or SENTENCE
    kept = [name for name in table.columns if name != column]
    rows, ahead = itertools.tee(table.rows)
    results = paraphrase((row[column] for row in ahead), to, fluency=fluency, amr=amr, nomlex=nomlex)
    summary = Summary()
    with ExitStack() as stack:
        pairs = _writer(stack, output, [SENTENCE, "paraphrase", *_renamed(kept), *(_FLUENCY_COLUMNS * fluency)])
        rejects = None if skipped is None else _writer(stack, skipped, ["line", "reason", SENTENCE])
        for row, result in progress(zip(rows, results, strict=True), "paraphrasing", total):
            if result.skipped is None:
                scores = [round(score, 3) for score in (result.gpt2, result.slor) if score is not None]
                pairs.write([result.sentence, result.paraphrase, *(row[name] for name in kept), *scores])
                summary.converted += 1
            else:
                summary.skipped[result.skipped] += 1
                if rejects is not None:
                    rejects.write([row.line, result.skipped, result.sentence])
        if not summary.converted and not summary.skipped:
            raise UserError(f"{table.name}: no sentences; put one on each line")
    return summary


def _read(source: PathLike | None, column: str | None, encoding: str) -> Table:
    """The input as a table, which has one column if it is plain lines. A pipe is read only once."""
    name = input_name(source)
    lines = read_lines(source, encoding)
    top = list(itertools.islice(lines, _TITLE_LINES))
    lines = itertools.chain(top, lines)
    filled = [line.strip() for line in top if line.strip()]
    # Below the first line, a lone "Sentence" is a line like any other.
    titles_and_header = filled[:1] + [line for line in filled[1:] if line.casefold() != SENTENCE]
    if column is not None or any(map(_is_header, titles_and_header)):
        return tables.parse_table(name, lines, [column or SENTENCE])
    if name.lower().endswith(".csv") or (len(filled) > 1 and all("\t" in line for line in filled)):
        raise UserError(
            f"{name}, line 1: this looks like a table, but no column is called '{SENTENCE}'; "
            "add such a header, or name the column with --column"
        )
    return Table(name, [SENTENCE], (Row(number, {SENTENCE: line}) for number, line in enumerate(lines, start=1)))


def _is_header(line: str) -> bool:
    """Prose can look like one ("The verdict, sentence, and appeal came late."), but its pieces are not names."""
    found = tables.find_header(line, [SENTENCE])
    if found is None:
        return False
    separator, names = found
    is_prose = f"{separator} " in line and line.rstrip().endswith((".", "!", "?"))
    is_wordy = f"{separator} " in line and any(len(name.split()) > _MAX_WORDS_IN_A_COLUMN_NAME for name in names)
    return separator == "\t" or not (is_prose or is_wordy)


def _renamed(kept: list[str]) -> list[str]:
    """An input column that is named like one of the output's own is kept as input_NAME."""
    own = {SENTENCE, "paraphrase", *_FLUENCY_COLUMNS}
    taken = own | {name.casefold() for name in kept}
    names = []
    for name in kept:
        if name.casefold() in own:
            while name.casefold() in taken:
                name = f"input_{name}"
            taken.add(name.casefold())
        names.append(name)
    return names


def _writer(stack: ExitStack, path: PathLike | None, columns: list[str]) -> TableWriter:
    separator = "," if str(path).lower().endswith(".csv") else "\t"
    return TableWriter(stack.enter_context(text_output(path)), columns, separator)
