"""Labelled text: CoNLL-U, SDP, files of columns such as the PMB's, and NeuroX's word and label files."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from fairseq_neuron_steer.analysis.texts import Text
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike, input_name, read_lines

_CONLLU = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_SDP = ("id", "form", "lemma", "pos", "top", "pred", "frame")
_PMB = {"lemma": 2, "semtag": 3, "sem": 3, "ccg": 4}
_NO_LABEL = "_"
_LAST_POSITION = 20
# A first row whose tabs an editor has turned into spaces; it must not pass for plain text.
_SPACED_CONLLU = re.compile(r"1( +\S+){5} +\d+ +\S+ +\S+ +(_|\S+=\S+) *$")

_Rows = list[tuple[int, list[str]]]
# A sentence's examples: the positions of one word or of two, and the label.
_Examples = Iterable[tuple[tuple[int, ...], str]]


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
    return corpus if keep_unlabelled or labels_path is not None else corpus.only(labels - {_NO_LABEL})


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
    is_numbered = len(first) > 2 and re.fullmatch(r"1(-\d+)?|0\.\d+", first[0]) and first[1] != first[0]
    is_sdp = is_numbered and len(first) >= 6 and {first[4], first[5]} <= {"+", "-"}
    if is_numbered:
        blocks = [_numbered_words(corpus.name, rows) for rows in blocks]
    width = len(_CONLLU) if is_numbered and not is_sdp else len(first)
    # SDP 2014 has no frame column.
    own_columns = _SDP if lines[0][1].startswith("#SDP 2015") or not is_sdp else _SDP[:-1]
    for rows in blocks:
        expected = len(own_columns) + sum(cells[5:6] == ["+"] for _, cells in rows) if is_sdp else width
        for number, cells in rows:
            if len(cells) != expected or not cells[1 if is_numbered else 0]:
                raise UserError(
                    f"{corpus.name}, line {number}: {sum(map(bool, cells))} filled columns where {expected} are "
                    "expected; separate them with tabs, and write _ for an empty one"
                )
    if is_sdp:
        examples = _chooser(corpus.name, label, _numbers(own_columns), lambda rows: _sdp_edges(rows, len(own_columns)))
    elif is_numbered:
        examples = _conllu_chooser(corpus.name, label, blocks)
    else:
        examples = _chooser(corpus.name, label, _PMB if width >= 7 else {}, width=width)
    for rows in filter(None, blocks):
        corpus.add(rows[0][0], [cells[1 if is_numbered else 0] for _, cells in rows], examples(rows))


def _blocks(lines: Sequence[tuple[int, str]]) -> Iterator[_Rows]:
    """Sentences end at blank lines. A row may start with the word "#" or a hashtag, and then a tab follows."""
    for is_filled, block in itertools.groupby(lines, key=lambda line: bool(line[1].strip())):
        rows = [(number, line.strip()) for number, line in block if not re.match(r"#\S*([^\S\t]|\t*$)", line)]
        if is_filled and rows:
            yield [(number, [cell.strip() for cell in line.split("\t")]) for number, line in rows]


def _numbered_words(name: str, rows: _Rows) -> _Rows:
    """Without the rows of multiword tokens (3-4) and empty nodes (8.1)."""
    words = [(number, cells) for number, cells in rows if not re.fullmatch(r"\d+[-.]\d+", cells[0])]
    for expected, (number, cells) in enumerate(words, start=1):
        if cells[0] != str(expected):
            raise UserError(
                f"{name}, line {number}: word {expected} is expected, not {cells[0][:20]!r}; number the words from 1, "
                "separate columns with tabs and sentences with a blank line"
            )
    return words


def _numbers(columns: Sequence[str]) -> dict[str, int]:
    return {column: number for number, column in enumerate(columns) if number}


def _chooser(
    name: str,
    label: str,
    columns: dict[str, int],
    relations: Callable[[_Rows], _Examples] | None = None,
    width: int = 0,
    features: Iterable[str] = (),
) -> Callable[[_Rows], _Examples]:
    key = label.lower()
    columns = columns | {str(number + 1): number for number in range(1, width)}
    if key == "position":
        return lambda rows: _positions(len(rows))
    if key == "relation" and relations is not None:
        return relations
    if key in columns:
        return lambda rows: _each_word([cells[columns[key]] for _, cells in rows])
    known = [*columns, "position", *(["relation"] if relations else []), *features]
    raise UserError(f"{name} has no label '{label}'; choose from {', '.join(known)}")


def _conllu_chooser(name: str, label: str, blocks: list[_Rows]) -> Callable[[_Rows], _Examples]:
    features = sorted({feature for rows in blocks for _, cells in rows for feature in _features(cells)})
    if feature := next((feature for feature in features if feature.lower() == label.lower()), None):
        return lambda rows: _each_word([_features(cells).get(feature, _NO_LABEL) for _, cells in rows])
    return _chooser(name, label, _numbers(_CONLLU), lambda rows: _dependencies(name, rows), features=features)


def _features(cells: list[str]) -> dict[str, str]:
    return dict(entry.split("=", 1) for entry in cells[5].split("|") if "=" in entry)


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
            yield (int(head) - 1, word), cells[7]


def _sdp_edges(rows: _Rows, first_column: int) -> _Examples:
    """(predicate, argument). Each predicate has a column, in the order of the words."""
    predicates = [word for word, (_, cells) in enumerate(rows) if cells[5] == "+"]
    for word, (_, cells) in enumerate(rows):
        for predicate, role in zip(predicates, cells[first_column:], strict=True):
            if role != _NO_LABEL:
                yield (predicate, word), role
