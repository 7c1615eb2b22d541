"""Options that several commands share. Importing this loads neither torch nor fairseq."""

from __future__ import annotations

import argparse


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of at least 1")
    return int(text)


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--encoding", default="utf-8", help="of text files with no byte-order mark (default: utf-8)")


def add_text_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--input", metavar="FILE", help="one sentence on each line (default: standard input)")
    add_encoding(parser)
