"""Carrying through what a model must not translate or cannot spell: it sees [1], [2] in their place."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from fairseq_neuron_steer.language.checks.fault import UNKNOWN, Fault, placeholder_faults
from fairseq_neuron_steer.text.placeholders import Span

MARK = re.compile(r"\[ ?(\d{1,4}) ?\]")
# These take their values by position.
_UNNAMED = re.compile(r"\{(:[^{}]*)?\}|%[-+0#]?\d*(\.\d+)?l{0,2}[a-z@]")
_TAG = re.compile(r"<(/?)([\w:.-]+)[^<>]*(?<!/)>")
# A word, with any accents that stand alone, or a run of signs such as an emoji.
_RUN = re.compile(r"(?:[^\W\d_]|[\u0300-\u036f])+|[^\w\s\x00-\x7f‘’“”„–—]+|\S")
_ASCII_PUNCTUATION = str.maketrans("‘’“”„–—", '\'\'"""--')
_SHOUTED = re.compile("[A-Z]{5}|[A-Z]{4}\\W+[A-Z]{3}|[A-Z]{3}\\W+[A-Z]{4}")
_LONGEST_NAME = 12
# What a parser is shown in place of a placeholder.
_NAMES = ("Peter", "Thomas", "Michael", "Martin", "Stefan", "Daniel", "Robert", "Frank")


def with_known_punctuation(text: str, can_spell: Callable[[str], bool]) -> str:
    """Typographic quotes and dashes that the model lacks become typewriter ones."""
    return re.sub("[‘’“”„–—]", lambda m: m[0] if can_spell(m[0]) else m[0].translate(_ASCII_PUNCTUATION), text)


def unspellable_spans(text: str, taken: Sequence[Span], can_spell: Callable[[str], bool]) -> Iterator[Span]:
    edges = [0, *(edge for span in taken for edge in (span.start, span.end)), len(text)]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        for run in _RUN.finditer(text, start, end):
            # Tokenisers turn ™ into TM, and ² into 2.
            is_rewritten = not run[0].isascii() and any(
                unicodedata.category(each) in ("So", "No") and unicodedata.decomposition(each) for each in run[0]
            )
            if is_rewritten or not can_spell(run[0]):
                yield Span(*run.span(), not run[0][0].isalnum())


class Protected:
    """One sentence. `text` is what the model reads."""

    def __init__(self, original: str, spans: Sequence[Span], has_marks: bool = True) -> None:
        """A model that cannot spell the marks gets the original, and must copy the spans by itself."""
        self.original, self._has_marks = original, has_marks
        self._spans: list[Span] = []
        for span in sorted(spans, key=lambda span: span.start):
            if self._spans and self._spans[-1].end == span.start and has_marks:
                last = self._spans.pop()
                span = Span(last.start, span.end, last.is_markup and span.is_markup)
            self._spans.append(span)
        self._values = [original[span.start : span.end] for span in self._spans]
        self._marks = [f"[{n}]" if has_marks else value for n, value in enumerate(self._values, start=1)]
        self.text, end = "", 0
        for span, mark in zip(self._spans, self._marks, strict=True):
            self.text, end = self.text + original[end : span.start] + mark, span.end
        self.text += original[end:]
        # Models have seen little text in capitals, and make nonsense of it.
        self._is_shouted = has_marks and self.text.isascii() and _SHOUTED.search(self.text) and self.text.isupper()
        self.text = self.text.capitalize() if self._is_shouted else self.text

    @property
    def has_words(self) -> bool:
        """Whether anything is left to translate."""
        return any(map(str.isalpha, self.text))

    def position(self, offset: int) -> int:
        """Where a character of the original is in `text`."""
        shift = 0
        for span, mark in zip(self._spans, self._marks, strict=True):
            if span.start <= offset < span.end:
                return span.start + shift
            shift += (len(mark) - (span.end - span.start)) * (span.end <= offset)
        return offset + shift

    def readable(self, text: str) -> str:
        """For the checks: markup is left out, and a placeholder reads as a name or a number."""

        def shown(mark: re.Match[str]) -> str:
            index = int(mark[1]) - 1
            if not 0 <= index < len(self._spans) or self._spans[index].is_markup:
                return ""
            value = self._values[index]
            is_count = re.fullmatch(r"%.*[difu]|\W+(n|count|num\w*|amount|total)\W+", value)
            return value if value.isalpha() else str(70 + index) if is_count else _NAMES[index % len(_NAMES)]

        return MARK.sub(shown, text) if self._has_marks and self._spans else text

    def named(self, reason: str) -> str:
        """A reason with the placeholders in it as the user wrote them."""
        for mark, value in zip(self._marks, self._values, strict=True):
            if (shown := self.readable(mark)) and shown not in self.original:
                reason = re.sub(rf"\b{shown}\b", value.replace("\\", r"\\"), reason)
        return reason

    def mended(self, translation: str) -> str:
        """Markup before the first word or after the last needs no model to find its place."""
        if not self._has_marks:
            return translation
        found = {int(number) for number in MARK.findall(translation)}
        for index in reversed(range(len(self._spans))):
            before = self.text.partition(self._marks[index])[0]
            if self._spans[index].is_markup and index + 1 not in found and not self.readable(before).strip():
                translation = self._marks[index] + " " * self._has_space(index, after=True) + translation
                found.add(index + 1)
        for index, mark in enumerate(self._marks):
            after = self.readable(self.text.partition(mark)[2])
            if self._spans[index].is_markup and index + 1 not in found and not any(map(str.isalnum, after)):
                stem = translation.rstrip(".!?") if after.strip() else translation
                translation = stem + " " * self._has_space(index, after=False) + mark + translation[len(stem) :]
        return translation

    def _has_space(self, index: int, after: bool) -> bool:
        span = self._spans[index]
        return (self.original[span.end : span.end + 1] if after else self.original[: span.start][-1:]).isspace()

    def source_faults(self) -> Iterator[Fault]:
        """Text in another script would otherwise pass as one name after another."""
        carried = sum(
            sum(map(str.isalpha, value)) for value in self._values if value[0].isalpha() and not value.isascii()
        )
        longest = 0 if self.original.endswith(tuple(".!?。！？")) and not self.has_words else _LONGEST_NAME
        if carried > max(longest, sum(map(str.isalpha, self.text))):
            yield Fault("unknown", "the model cannot spell most of this sentence; check its language")

    def faults(self, translation: str) -> Iterator[Fault]:
        if not self._has_marks:
            yield from placeholder_faults(self._values, self.original, translation)
            return
        order = [int(number) - 1 for number in MARK.findall(translation)]
        for index, value in enumerate(self._values):
            if order.count(index) != 1:
                yield Fault("placeholder", f"{value} is {'doubled' if index in order else 'lost'}")
        if any(index not in range(len(self._values)) for index in order):
            yield Fault("placeholder", "one is invented")
        elif sorted(order) == list(range(len(self._values))):
            unnamed = [index for index in order if _UNNAMED.search(self._values[index])]
            if any(one > other for one, other in pairwise(unnamed)):
                yield Fault("placeholder", "those with no name changed places")
            if _unmatched_tags(self._values[index] for index in order) != _unmatched_tags(self._values):
                yield Fault("placeholder", "tags no longer nest")

    def restored(self, translation: str) -> str:
        """Tags and asterisks hug their words as they did in the original."""

        def value(found: re.Match[str]) -> str:
            index = int(found[2]) - 1
            if index not in range(len(self._values)):
                return found[0]
            own = self._values[index]
            span, tag = self._spans[index], _TAG.fullmatch(own)
            is_pair = tag or not own.strip("*")
            closes = tag[1] if tag else self.original[: span.start][-1:].isalnum()
            before = "" if is_pair and closes and not self._has_space(index, after=False) else found[1]
            after = "" if is_pair and not closes and not self._has_space(index, after=True) else found[3]
            is_last = re.match(r"[.,](?!\w)", translation[found.end() :])
            return before + own + ("" if is_last else after)

        translation = translation.upper().replace(UNKNOWN.upper(), UNKNOWN) if self._is_shouted else translation
        return re.sub(rf"( ?){MARK.pattern}( ?)", value, translation) if self._has_marks else translation


def _unmatched_tags(values: Iterable[str]) -> list[tuple[str, str]]:
    """What is left once each pair that encloses nothing else has been taken out."""
    waiting: list[tuple[str, str]] = []
    for slash, name in _TAG.findall("".join(values)):
        if slash and waiting[-1:] == [("", name)]:
            waiting.pop()
        elif name not in ("br", "hr", "img"):
            waiting.append((slash, name))
    return sorted(waiting)
