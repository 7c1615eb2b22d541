"""The one reader of lines: every text input of every command comes through here."""

from __future__ import annotations

import codecs
import itertools
import os
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import nullcontext

import webencodings

from fairseq_neuron_steer.files.errors import UserError

PathLike = str | os.PathLike[str]

MAX_LINE_CHARACTERS = 1_000_000
_CHUNK_BYTES = 1 << 16

# Undecodable bytes become a lone surrogate, which no valid text holds, so the error can name their line.
_UNDECODABLE = "\udcff"
codecs.register_error(__name__, lambda error: (_UNDECODABLE, error.end))

# Other programs would break a line at these; a joined file has a byte-order mark in the middle.
_STRAY_MARKS = {ord(mark): " " for mark in "\r\x0b\x0c\x1c\x1d\x1e\x85\u2028\u2029"} | {0xFEFF: ""}


def is_standard_stream(path: PathLike | None) -> bool:
    return path is None or str(path) == "-"


def input_name(path: PathLike | None) -> str:
    """How messages refer to an input."""
    return "standard input" if is_standard_stream(path) else str(path)


def is_rereadable(path: PathLike | None) -> bool:
    """Whether the input is a plain file, and not a pipe that reading would drain."""
    return not is_standard_stream(path) and os.path.isfile(str(path))


def read_lines(path: PathLike | None, encoding: str = "utf-8") -> Iterator[str]:
    """Stream the lines of a file, or of standard input for None or "-", without their line ends.

    A byte-order mark overrides `encoding`. Lines end at LF or CRLF; a lone CR ends lines only in a
    file that has no LF. Text is composed (NFC), as the models' vocabularies are.
    """
    return itertools.chain.from_iterable(read_bursts(path, encoding))


def read_bursts(path: PathLike | None, encoding: str = "utf-8") -> Iterator[Iterator[str]]:
    """`read_lines`, in the groups that arrive together. Only taking the next group can wait for a pipe."""
    name, numbers = input_name(path), itertools.count(1)
    try:
        codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
    except LookupError:
        raise UserError(f"--encoding {encoding} is unknown; try utf-8, utf-16-le, cp1252 or latin-1") from None
    with nullcontext(sys.stdin.buffer) if is_standard_stream(path) else open(str(path), "rb") as stream:
        # read1 returns what has arrived, so a typed line is answered at once.
        chunks = iter(lambda: stream.read1(_CHUNK_BYTES), b"")  # type: ignore[union-attr]
        text, used = webencodings.iter_decode(chunks, codec, errors=__name__)
        for lines in _split_lines(text):
            yield (_checked(line, f"{name}, line {next(numbers)}", used.name) for line in lines)


def _checked(line: str, place: str, encoding: str) -> str:
    if _UNDECODABLE in line or "\0" in line:
        raise UserError(
            f"{place}: not {encoding} text; save the file as UTF-8, "
            "or name its encoding with --encoding (such as cp1252, latin-1 or utf-16-le)"
        )
    if len(line) > MAX_LINE_CHARACTERS:
        raise UserError(
            f"{place}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters; put one sentence on each line"
        )
    return unicodedata.normalize("NFC", line.translate(_STRAY_MARKS))


def count_lines(path: PathLike | None, encoding: str = "utf-8") -> int | None:
    """The number of lines, for a progress bar; None for a pipe. Bad bytes are reported here, early."""
    return sum(1 for _ in read_lines(path, encoding)) if is_rereadable(path) else None


def _split_lines(chunks: Iterable[str]) -> Iterator[list[str]]:
    pending = ""
    has_line_feeds = False
    for chunk in chunks:
        *lines, pending = (pending + chunk).split("\n")
        has_line_feeds = has_line_feeds or bool(lines)
        yield [line.rstrip("\r") for line in lines]
        if len(pending) > MAX_LINE_CHARACTERS:
            if has_line_feeds or "\r" not in pending:
                break
            *lines, pending = pending.split("\r")
            yield lines
    if pending:
        pending = pending.removesuffix("\r")
        yield [pending] if has_line_feeds else pending.split("\r")
