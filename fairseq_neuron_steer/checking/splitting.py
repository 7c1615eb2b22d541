"""A line as the sentences that the model reads, and which of their words each of the line's became."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

import sentencex

from fairseq_neuron_steer.checking.standins import (
    Protected,
    unspellable_spans,
    with_known_punctuation,
)
from fairseq_neuron_steer.edits.aiming import split_inline
from fairseq_neuron_steer.modeling.sources import Sources
from fairseq_neuron_steer.text.placeholders import Span, protected_spans
from fairseq_neuron_steer.text.sentences import Overlong, Sentence

_ENCLOSING = re.compile(r"""["“”„«»()]|(?<!\w)['‘]|['’](?!\w)""")
# Read as a line of dialogue, a sentence takes a model out of the ruts that noisy training data left in it.
LEADS = ("- ", '- "')
_QUOTE = re.compile('["“”„«»]')
_CLOSING = re.compile(r"</.*|\[\d+\]")
_LIST_MARK = re.compile(r"\W*(\d{1,3}|[A-Za-z])?\W*")
_GOES_ON = re.compile(r"""(["”’')]|\.\.\.|…) [a-z]""")


@dataclass(frozen=True)
class Part:
    """One sentence of a line. `words` leads from each of the line's words that start in it to the model's word."""

    protected: Protected
    sentence: Sentence
    words: dict[int, int]
    # What the model reads before the sentence.
    lead: str = ""
    # The tabs before it in the line, which part columns.
    tabs: str = ""

    def without_lead(self, translation: str) -> str:
        text = translation.lstrip("-–— ") if self.lead else translation
        text = _QUOTE.sub("", text).strip() if '"' in self.lead else text
        # A model takes a sentence that opens in lower case for a clause, and writes the comma before it.
        return text if self.protected.text.startswith(",") else text.removeprefix(", ")


class Splitter:
    def __init__(self, sources: Sources, lang: str | None, target_spells: Callable[[str], bool]) -> None:
        """Without a `lang`, lines are not split."""
        self._sources, self._lang = sources, lang
        self._can_spell = lru_cache(8192)(self._spells)
        self._target_spells = target_spells

    @cached_property
    def _has_marks(self) -> bool:
        return self._can_spell("[1] [2]") and self._target_spells("[1] [2]")

    def _spells(self, text: str) -> bool:
        return all(piece in self._sources.dictionary for piece in self._sources.segment(text))

    def parts(self, line: Sentence, overlong: Overlong, as_it_is: bool = False) -> list[Part]:
        """`line` needs only its words. Text that comes in pieces is always left as it is."""
        text = " ".join(line.words)
        if as_it_is or not self._sources.steps:
            whole = line if line.ids else self._sources.from_line(text, line.index, line.input_name, overlong)
            return [Part(Protected(text, (), False), whole, {word: word for word in range(len(line.words))})]
        spans = protected_spans(text)
        starts = list(accumulate((len(word) + 1 for word in line.words), initial=0))[:-1]
        gaps = re.findall(r"(\s*)\S+", split_inline(line.line)[1]) if "\t" in line.line else []
        tabs = {at: "\t" * gap.count("\t") for at, gap in zip(starts[1:], gaps[1:], strict=False) if "\t" in gap}
        parts, word = [], 0
        for start, end in sentence_bounds(text, spans, self._lang, tabs) if self._lang else [(0, len(text))]:
            own = [replace(s, start=s.start - start, end=s.end - start) for s in spans if start <= s.start < end]
            protected, sentence = self._read(text[start:end], own, line, overlong)
            if sentence.skipped:
                return [Part(protected, sentence, {})]
            words = {}
            while word < len(starts) and starts[word] < end:
                words[word] = protected.text.count(" ", 0, protected.position(starts[word] - start))
                word += 1
            parts.append(Part(protected, sentence, words, tabs=tabs.get(start, "")))
        return parts

    def led(self, part: Part, lead: str) -> Part | None:
        """The sentence after one of `LEADS`, if the model can read that."""
        if not self._sources.steps or not self._can_spell(lead) or ('"' in lead and _QUOTE.search(part.protected.text)):
            return None
        place = part.sentence.index, part.sentence.input_name
        sentence = self._sources.from_line(lead + part.protected.text, *place, Overlong.SKIP)
        words = {word: own + lead.count(" ") - part.lead.count(" ") for word, own in part.words.items()}
        return replace(part, sentence=sentence, words=words, lead=lead) if sentence.ids else None

    def _read(self, text: str, spans: list[Span], line: Sentence, overlong: Overlong) -> tuple[Protected, Sentence]:
        protected = Protected(text, spans, self._has_marks)
        sentence = self._sources.from_line(protected.text, line.index, line.input_name, overlong)
        if not self._has_marks or (text.isascii() and self._sources.dictionary.unk() not in sentence.ids):
            return protected, sentence
        text = with_known_punctuation(text, self._can_spell)
        again = Protected(text, [*spans, *unspellable_spans(text, spans, self._can_spell)])
        if again.text != protected.text:
            sentence = self._sources.from_line(again.text, line.index, line.input_name, overlong)
        return again, sentence


def sentence_bounds(
    text: str, spans: Sequence[Span], lang: str, columns: Iterable[int] = ()
) -> Iterator[tuple[int, int]]:
    """Also inside quotes and brackets, where sentencex does not split, but a model still drops sentences."""
    masked = list(_ENCLOSING.sub(" ", text))
    for span in spans:
        closes = _CLOSING.fullmatch(text, span.start, span.end) and text[span.start - 1 : span.start] != " "
        masked[span.start : span.end] = (" " if closes else "X").ljust(span.end - span.start, " " if closes else "x")
    cuts = [0]
    for found in sentencex.get_sentence_boundaries(lang, "".join(masked))[1:]:
        first = found["start_index"] + len(found["text"]) - len(found["text"].lstrip())
        # Back over any opening quote. Chinese and Japanese put no space between sentences.
        cut = first if not masked[first - 1].isascii() else text.rfind(" ", 0, first + 1) + 1
        is_inside = any(span.start < cut < span.end for span in spans)
        if cuts[-1] < cut < len(text) and not is_inside and not _is_false_end(text, cuts[-1], cut):
            cuts.append(cut)
    cuts += [cut for cut in columns if not any(span.start < cut < span.end for span in spans)]
    return ((start, start + len(text[start:end].rstrip())) for start, end in pairwise(sorted({*cuts, len(text)})))


def _is_false_end(text: str, start: int, cut: int) -> bool:
    """After a list's "1.", and in '"Why?" she asked.'"""
    goes_on = any(_GOES_ON.match(text, at) for at in (cut - 2, cut - 4) if at >= 0)
    return goes_on or not any(map(str.isalnum, text[cut:])) or _LIST_MARK.fullmatch(text, start, cut) is not None
