"""Pairs of lines, checked against a model."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from fairseq_neuron_steer.engine.notices import Notices
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.pairs import Pair
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator

WithSource = TypeVar("WithSource", bound=Any)


@dataclass(frozen=True, eq=False)
class Example:
    """A pair as the model splits it."""

    source: Sentence
    paraphrase: Sentence | None
    translation: str | None
    # The only words of the source that the edit may reach.
    words: frozenset[int] | None = None

    def changed_words(self) -> frozenset[int]:
        """The source's words that the paraphrase changes; for an inserted word, the one after it."""
        words = self.source.words
        other = words if self.paraphrase is None else self.paraphrase.words
        steps = difflib.SequenceMatcher(None, words, other, autojunk=False).get_opcodes()
        spans = [range(start, max(end, start + 1)) for kind, start, end, _, _ in steps if kind != "equal"]
        return frozenset(word for span in spans for word in span if word < len(words))


def examples_of(model: Translator, pairs: Sequence[Pair], name: str) -> list[Example]:
    """The pairs, checked against the model."""
    notices = Notices(model.engine.sources)

    def split(text: str, index: int) -> Sentence:
        (sentence,) = map(notices.of_sentence, model.sentences([text], name, start=index))
        if not sentence.ids:
            raise UserError(f"{sentence.place}: a sentence is blank; fill it in or remove the pair")
        return sentence

    if not pairs:
        raise UserError(f"{name}: there are no pairs; add some")
    examples = []
    for number, pair in enumerate(pairs):
        index = number if pair.line is None else pair.line - 1
        source = split(pair.source, index)
        if not (pair.paraphrase if pair.translation is None else pair.translation.strip()):
            raise UserError(f"{source.place}: the pair has no paraphrase or translation; give one")
        words = None if pair.words is None else frozenset(pair.words)
        if words is not None and not (words and words <= set(range(len(source.words)))):
            raise UserError(f"{source.place}: name some of its words, from 0 to {len(source.words) - 1}")
        paraphrase = split(pair.paraphrase, index) if pair.paraphrase else None
        examples.append(Example(source, paraphrase, pair.translation, words))
    refuse_unknown([example.source.ids for example in examples], model.src_dict.unk(), name, "sentences")
    if all(e.translation is None and e.paraphrase and e.paraphrase.ids == e.source.ids for e in examples):
        raise UserError(f"{name}: to the model, both sides of every pair are the same; check the columns")
    return examples


def held_back(items: Sequence[WithSource], share: float, most: int) -> tuple[list[WithSource], list[WithSource]]:
    """Those to learn from, and the first few to test on. A repeated source is never on both sides."""
    distinct = {tuple(each.source.ids): each for each in items}
    held = dict(itertools.islice(distinct.items(), min(most, int(share * len(distinct)))))
    return [each for each in items if tuple(each.source.ids) not in held], list(held.values())


def refuse_unknown(rows: Sequence[Sequence[int]], unknown: int, name: str, what: str) -> None:
    if 2 * sum(row.count(unknown) for row in rows) > sum(map(len, rows)):
        raise UserError(
            f"{name}: most words of the {what} are not in the model's dictionary; check the columns and the languages"
        )
