"""Labelled text: CoNLL-U, SDP, files of columns such as the PMB's, and NeuroX's word and label files."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from conllu.exceptions import ParseException
from conllu.parser import ANY_ID, DEFAULT_FIELDS, parse_line

from fairseq_neuron_steer.analysis.texts import Text
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike, input_name, read_lines

_SDP = ("id", "form", "lemma", "pos", "top", "pred", "frame")
_PMB = {"lemma": 2, "semtag": 3, "sem": 3, "ccg": 4}
_NO_LABEL = "_"
_LAST_POSITION = 20
# A first row whose tabs an editor has turned into spaces; it must not pass for plain text.
_SPACED_CONLLU = re.compile(r"1( +\S+){5} +\d+ +\S+ +\S+ +(_|\S+=\S+) *$")

_Rows = list[tuple[int, list[str]]]
# A sentence's examples: the positions of one word or of two, and the label.
_Examples = Iterable[tuple[tuple[int, ...], str]]
# Each word's "form" and labels by name, and the relations between words if the format has any.
_Sentence = tuple[list[dict[str, str]], _Examples | None]


@dataclass(frozen=True)
class Example:
    sentence: int
    words: tuple[int, ...]
    label: str


@dataclass(frozen=True)
class Corpus:
    """Tokenised sentences, the line on which each starts, and labels for some of their words or pairs of words."""

    name: str
    sentences: list[list[str]] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)

    def add(self, line: int, tokens: list[str], examples: _Examples) -> None:
        self.examples.extend(Example(len(self.sentences), words, label) for words, label in examples)
        self.sentences.append(tokens)
        self.lines.append(line)

    @property
    def labels(self) -> list[str]:
        return [example.label for example in self.examples]

    def tokens(self, example: Example) -> tuple[str, ...]:
        return tuple(self.sentences[example.sentence][word] for word in example.words)

    def text(self) -> Text:
        return Text(self.name, list(zip(self.lines, map(" ".join, self.sentences), strict=True)))

    def commonest(self, count: int) -> set[str]:
        return {label for label, _ in Counter(self.labels).most_common(count)}

    def only(self, labels: set[str]) -> Corpus:
        return replace(self, examples=[example for example in self.examples if example.label in labels])


def read_corpus(
    path: PathLike,
    label: str | None = None,
    labels_path: PathLike | None = None,
    encoding: str = "utf-8",
    keep_unlabelled: bool = False,
) -> Corpus:
    """`label` is a column, a CoNLL-U feature, `position` or `relation`; or `labels_path` has a line for each of `path`.

    Words labelled "_", or without the feature, are context only, unless they are kept as a class.
    """
    corpus, lines = Corpus(input_name(path)), list(enumerate(read_lines(path, encoding), start=1))
    if not any(line.strip() for _, line in lines):
        raise UserError(f"{corpus.name} is empty; give a file of labelled sentences")
    if labels_path is not None:
        _read_parallel(corpus, lines, labels_path, encoding)
    elif label is None:
        raise UserError("nothing says what to probe for; add --label, such as upos, or files of labels")
    elif any(len(line.split("\t")) > 1 for _, line in lines):
        _read_columns(corpus, lines, label)
    elif label.lower() == "position" and not any(_SPACED_CONLLU.match(line) for _, line in lines):
        for number, line in lines:
            if tokens := line.split():
                corpus.add(number, tokens, _positions(len(tokens)))
    else:
        raise UserError(
            f"{corpus.name} has no tab-separated columns; give a CoNLL-U or SDP file with its tabs, "
            "or plain words with --train-labels and --test-labels"
        )
    labels = set(corpus.labels)
    if not labels - {_NO_LABEL}:
        raise UserError(f"{corpus.name}: no word has a label{f' for {label!r}' if label else ''}; check the file")
    return corpus if keep_unlabelled else corpus.only(labels - {_NO_LABEL})


def _read_parallel(corpus: Corpus, lines: Sequence[tuple[int, str]], labels_path: PathLike, encoding: str) -> None:
    label_lines = enumerate(read_lines(labels_path, encoding), start=1)
    for (first, line), (second, label_line) in itertools.zip_longest(lines, label_lines, fillvalue=(0, "")):
        tokens, labels, number = line.split(), label_line.split(), first or second
        if len(tokens) != len(labels):
            raise UserError(
                f"{labels_path}, line {number}: {len(labels)} labels for the {len(tokens)} words of that line in "
                f"{corpus.name}; give one label for each word"
            )
        if tokens:
            corpus.add(number, tokens, _each_word(labels))


def _read_columns(corpus: Corpus, lines: Sequence[tuple[int, str]], label: str) -> None:
    blocks = list(_blocks(lines))
    if not blocks:
        return
    first = blocks[0][0][1]
    # One row cannot tell a word's number from the word "1", so the whole file decides.
    ids = [cells[0] for rows in blocks for _, cells in rows]
    is_numbered = 2 * sum(map(bool, map(ANY_ID.fullmatch, ids))) > len(ids)
    if len(first) < 3 or not is_numbered:
        read = partial(_plain_columns, width=len(first))
    elif len(first) >= 6 and {first[4], first[5]} <= {"+", "-"}:
        # SDP 2014 has no frame column.
        read = partial(_sdp, columns=_SDP if lines[0][1].startswith("#SDP 2015") else _SDP[:-1])
    else:
        read = partial(_conllu)
    names, key = {"position": "position"}, label.lower()
    for rows in blocks:
        words, relations = read(corpus.name, rows)
        names |= {name.lower(): name for word in words for name in word if name != "id"}
        examples = _each_word([word.get(names.get(key, key)) or _NO_LABEL for word in words])
        if relations is not None:
            names["relation"] = "relation"
            examples = relations if key == "relation" else examples
        if words:
            forms = [word["form"] for word in words]
            corpus.add(rows[0][0], forms, _positions(len(words)) if key == "position" else examples)
    if key not in names:
        known = sorted(names.values(), key=lambda name: (not name.islower(), name))
        raise UserError(f"{corpus.name} has no label '{label}'; choose from {', '.join(known)}")


def _blocks(lines: Sequence[tuple[int, str]]) -> Iterator[_Rows]:
    """Sentences end at blank lines. A row may start with the word "#" or a hashtag, and then a tab follows."""
    for is_filled, block in itertools.groupby(lines, key=lambda line: bool(line[1].strip())):
        rows = [(number, line.strip()) for number, line in block if not re.match(r"#\S*([^\S\t]|\t*$)", line)]
        if is_filled and rows:
            yield [(number, [cell.strip() for cell in line.split("\t")]) for number, line in rows]


def _plain_columns(name: str, rows: _Rows, width: int) -> _Sentence:
    _check_rows(name, rows, width, is_numbered=False)
    columns = {"form": 0} | (_PMB if width >= 7 else {}) | {str(number + 1): number for number in range(1, width)}
    return [{column: cells[number] for column, number in columns.items()} for _, cells in rows], None


def _sdp(name: str, rows: _Rows, columns: Sequence[str]) -> _Sentence:
    """Relations are (predicate, argument). Each predicate has a column, in the order of the words."""
    predicates = [word for word, (_, cells) in enumerate(rows) if cells[5:6] == ["+"]]
    _check_rows(name, rows, len(columns) + len(predicates))
    edges = [
        ((predicate, word), role)
        for word, (_, cells) in enumerate(rows)
        for predicate, role in zip(predicates, cells[len(columns) :], strict=True)
        if role not in (_NO_LABEL, "")
    ]
    return [dict(zip(columns, cells, strict=False)) for _, cells in rows], edges


def _conllu(name: str, rows: _Rows) -> _Sentence:
    """Row by row, because the library's errors do not name their line."""
    kept, words = [], []
    for number, cells in rows:
        try:
            token = parse_line("\t".join(cells), DEFAULT_FIELDS)
        except ParseException as error:
            _check_rows(name, [(number, cells)], len(DEFAULT_FIELDS), is_numbered=False)
            raise UserError(f"{name}, line {number}: {str(error).rstrip('.')}; write a number there") from None
        if not isinstance(token["id"], tuple):  # a multiword token (3-4) or an empty node (8.1)
            kept.append((number, cells))
            words.append((token.get("feats") or {}) | dict(zip(DEFAULT_FIELDS, cells, strict=False)))
    _check_rows(name, kept, len(DEFAULT_FIELDS))
    return words, _dependencies(name, kept)


def _check_rows(name: str, rows: _Rows, width: int, is_numbered: bool = True) -> None:
    for expected, (number, cells) in enumerate(rows, start=1):
        if is_numbered and cells[0] != str(expected):
            raise UserError(
                f"{name}, line {number}: word {expected} is expected, not {cells[0][:20]!r}; number the words from 1, "
                "separate columns with tabs and sentences with a blank line"
            )
        if len(cells) != width or not cells[1 if is_numbered else 0]:
            raise UserError(
                f"{name}, line {number}: {sum(map(bool, cells))} filled columns where {width} are expected; "
                "separate them with tabs, and write _ for an empty one"
            )


def _each_word(labels: Sequence[str]) -> _Examples:
    return [((word,), label) for word, label in enumerate(labels)]


def _positions(count: int) -> _Examples:
    return _each_word([str(word) if word < _LAST_POSITION else f"{_LAST_POSITION}+" for word in range(count)])


def _dependencies(name: str, rows: _Rows) -> _Examples:
    """(head, dependent) for each word but the root."""
    for word, (number, cells) in enumerate(rows):
        head = cells[6]
        if not head.isdecimal() or int(head) > len(rows):
            raise UserError(f"{name}, line {number}: the head '{head}' is no word of this sentence; correct it")
        if int(head):
            yield (int(head) - 1, word), cells[7] or _NO_LABEL
