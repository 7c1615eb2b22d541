"""The one reader and writer of tables, as people type them and as spreadsheets save them."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike, input_name, read_lines

_SEPARATORS = "\t;,|"
_HEADER_WITHIN_LINES = 20
_MAX_LINES_IN_A_ROW = 20
# Spreadsheets run a cell that starts so. A leading apostrophe keeps it text, and reading takes it off again.
_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?%?")

_NumberedLines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells[column]


@dataclass(frozen=True)
class Table:
    """Rows are read as they are asked for, once. Wanted columns are spelt as the caller spelt them."""

    name: str
    columns: list[str]
    rows: Iterator[Row]


def read_table(path: PathLike | None, wanted: Sequence[str], encoding: str = "utf-8") -> Table:
    """Read a table whose header names all of `wanted`, in any letter case.

    The header settles the separator. Titles above it, empty rows and repeats of it are passed over.
    """
    return parse_table(input_name(path), read_lines(path, encoding), wanted)


def parse_table(name: str, text: Iterable[str], wanted: Sequence[str]) -> Table:
    """`read_table` for lines that are already being read, as when a caller has looked into a pipe."""
    lines = enumerate(text, start=1)
    top = list(itertools.islice(lines, _HEADER_WITHIN_LINES))
    for number, line in top:
        found = find_header(line, wanted)
        if found is None:
            continue
        separator, columns = found
        if twice := [column for column in columns if column and columns.count(column) > 1]:
            raise UserError(f"{name}, line {number}: two columns are called '{twice[0]}'; rename one")
        body = itertools.chain(top[number:], lines)
        return Table(name, [column for column in columns if column], _rows(name, body, separator, columns))
    first = next(((number, line) for number, line in top if line.strip()), None)
    seen = f"line {first[0]} is {first[1][:80]!r}" if first else "the file is empty"
    raise UserError(
        f"{name}: no header row names the columns {', '.join(map(repr, wanted))} ({seen}); "
        "add such a header, separated by tabs, semicolons or commas, or name the columns that the file has"
    )


def find_header(line: str, wanted: Sequence[str]) -> tuple[str, list[str]] | None:
    """The separator and the column names, if `line` is a header that has every wanted column."""
    spelling = {_key(column): column for column in wanted}
    for separator in _SEPARATORS:
        cells = _unquoted([line], separator) or line.split(separator)
        if spelling.keys() <= {_key(cell) for cell in cells}:
            return separator, [spelling.get(_key(cell), cell.strip()) for cell in cells]
    return None


def read_filled_rows(path: PathLike | None, wanted: Sequence[str], encoding: str = "utf-8") -> list[Row]:
    """All the rows, of which there must be some. Each must fill every wanted column."""
    if len(set(map(_key, wanted))) < len(wanted):
        raise UserError(f"both sides of the pairs are the column '{wanted[0]}'; name two different columns")
    table = read_table(path, wanted, encoding)
    rows = list(table.rows)
    for row, column in itertools.product(rows, wanted):
        if not row[column]:
            raise UserError(f"{table.name}, line {row.line}: '{column}' is empty; fill it in or remove the row")
    if not rows:
        raise UserError(f"{table.name}: no rows under the header; add some")
    return rows


def read_columns(path: PathLike | None, wanted: Sequence[str], encoding: str = "utf-8") -> list[list[str]]:
    """The wanted columns whole, one list each. Every row must fill them all."""
    rows = read_filled_rows(path, wanted, encoding)
    return [[row[column] for row in rows] for column in wanted]


class TableWriter:
    """Writes rows that `read_table` reads back, and in which a spreadsheet finds no formula."""

    def __init__(self, stream: TextIO, columns: Sequence[str], separator: str = "\t") -> None:
        self._writer = csv.writer(stream, delimiter=separator, lineterminator="\n")
        self.write(columns)

    def write(self, cells: Iterable[object]) -> None:
        self._writer.writerow([f"'{cell}" if _looks_like_formula(cell) else cell for cell in cells])


def _looks_like_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)


def _key(column: str) -> str:
    return " ".join(column.casefold().split())


def _rows(name: str, lines: _NumberedLines, separator: str, columns: list[str]) -> Iterator[Row]:
    header = [_key(column) for column in columns]
    for number, cells in _records(lines, separator, len(columns)):
        cells = [cell.strip() for cell in cells]
        if not any(cells) or [_key(cell) for cell in cells] == header:
            continue
        if any(cell for cell, column in itertools.zip_longest(cells, columns[: len(cells)]) if column is None):
            raise UserError(
                f"{name}, line {number}: {len(cells)} cells under a header of {len(columns)}; "
                f"put double quotes around text that holds {separator!r}"
            )
        cells = [cell[1:] if cell.startswith("'") and _looks_like_formula(cell[1:]) else cell for cell in cells]
        yield Row(
            number, {column: cell for column, cell in itertools.zip_longest(columns, cells, fillvalue="") if column}
        )


def _records(lines: _NumberedLines, separator: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """Rows by CSV's quoting rules where they hold, and as typed where a quote is just a quote."""
    ahead: list[tuple[int, str]] = []
    while True:
        ahead.extend(itertools.islice(lines, _MAX_LINES_IN_A_ROW - len(ahead)))
        if not ahead:
            return
        number, line = ahead[0]
        typed = line.split(separator)
        cells, used = _unquoted([line], separator), 1
        if cells is not None and len(cells) < width == len(typed):
            cells = None
        # A line that is whole as typed does not open a cell of several lines, unless the next is not whole.
        elif cells is None and (len(typed) < width or any(t.count(separator) < width - 1 for _, t in ahead[1:2])):
            for count in range(2, len(ahead) + 1):
                joined = _unquoted([text for _, text in ahead[:count]], separator)
                if joined is not None and len(joined) == width:
                    cells, used = joined, count
                    break
        yield number, typed if cells is None else cells
        del ahead[:used]


def _unquoted(lines: list[str], separator: str) -> list[str] | None:
    try:
        return next(csv.reader([" ".join(lines)], delimiter=separator, strict=True, skipinitialspace=separator != "\t"))
    except csv.Error:
        return None
