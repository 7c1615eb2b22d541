"""From pairs of lines to what the decoder should say at each token."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.fitting.forcing import Forcing, greedy
from fairseq_neuron_steer.fitting.settings import Pair
from fairseq_neuron_steer.plugin.sources import SKIP_FLAG
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Lines, Translator

_CHOICES = 16
_TOKENS_WITHOUT_GRADIENT = 512


@dataclass(frozen=True, eq=False)
class Example:
    """A pair as the model splits it."""

    source: Sentence
    paraphrase: Sentence | None
    translation: str | None

    def changed_words(self) -> frozenset[int]:
        """The source's words that the paraphrase changes; for an inserted word, the one after it."""
        words = self.source.words
        other = words if self.paraphrase is None else self.paraphrase.words
        steps = difflib.SequenceMatcher(None, words, other, autojunk=False).get_opcodes()
        spans = [range(start, max(end, start + 1)) for kind, start, end, _, _ in steps if kind != "equal"]
        return frozenset(word for span in spans for word in span if word < len(words))


@dataclass(frozen=True, eq=False)
class Lesson:
    """At each token of the target, the decoder should give `shares` [tokens, n] to the ids `choices`, its own first."""

    example: Example
    choices: Tensor
    shares: Tensor

    @property
    def target(self) -> Tensor:
        return self.choices[:, 0]

    @property
    def size(self) -> int:
        return max(len(self.example.source.ids) + 1, len(self.choices))


def checked_sentences(model: Translator, lines: Lines, name: str, start: int = 0) -> list[Sentence]:
    try:
        return list(model.sentences(lines, name, start=start))
    except UserError as error:
        # fit has no flag to skip a line that is too long.
        raise UserError(str(error).partition(f", or pass {SKIP_FLAG}")[0]) from None


def examples_of(model: Translator, pairs: Sequence[Pair], name: str) -> list[Example]:
    """The pairs, checked against the model."""

    def split(text: str, index: int) -> Sentence:
        (sentence,) = checked_sentences(model, [text], name, index)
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
        if pair.words is not None:
            if not pair.words or not set(pair.words) <= set(range(len(source.words))):
                raise UserError(f"{source.place}: name some of its words, from 0 to {len(source.words) - 1}")
            source = replace(source, only_words=frozenset(pair.words))
        examples.append(Example(source, split(pair.paraphrase, index) if pair.paraphrase else None, pair.translation))
    _refuse_unknown([example.source.ids for example in examples], model.src_dict.unk(), name, "sentences")
    if all(e.translation is None and e.paraphrase and e.paraphrase.ids == e.source.ids for e in examples):
        raise UserError(f"{name}: to the model, both sides of every pair are the same; check the columns")
    return examples


@torch.no_grad()
def lessons_of(forcing: Forcing, examples: Sequence[Example]) -> list[Lesson]:
    """Wherever the unedited model agrees with a target, its own doubts are wanted too.

    It reads the paraphrase for this, or else the source. Against those shares, a token that the edit
    need not change has no gradient, which keeps the edit small and makes it learn faster.
    """
    drafts = [
        Lesson(example, target[:, None], torch.ones(len(target), 1))
        for example, target in zip(examples, _targets(forcing, examples), strict=True)
    ]
    lessons: dict[Lesson, Lesson] = {}
    for batch in progress(list(batches_of(drafts)), "reading", unit="batch"):
        targets = [draft.target for draft in batch]
        pieces = forcing.read([draft.example.paraphrase or draft.example.source for draft in batch], targets)
        found = zip(*(_choices(scores, wanted) for scores, wanted in pieces), strict=True)
        choices, shares = (torch.cat(parts).split([len(target) for target in targets]) for parts in found)
        lessons |= {draft: Lesson(draft.example, *own) for draft, *own in zip(batch, choices, shares, strict=True)}
    return [lessons[draft] for draft in drafts]


def batches_of(
    lessons: Sequence[Lesson], tokens: int = _TOKENS_WITHOUT_GRADIENT, jitter: Callable[[], float] = lambda: 0.0
) -> Iterator[list[Lesson]]:
    """Lessons of like length, up to `tokens` with padding. `jitter` varies who meets whom."""
    batch: list[Lesson] = []
    for lesson in sorted(lessons, key=lambda lesson: lesson.size + jitter()):
        if batch and lesson.size * (len(batch) + 1) > tokens:
            yield batch
            batch = []
        batch.append(lesson)
    if batch:
        yield batch


def _targets(forcing: Forcing, examples: Sequence[Example]) -> list[Tensor]:
    """The given translation, or the model's own of the paraphrase."""
    targets = {}
    for example in examples:
        if example.translation is not None:
            with located(example.source.place):
                targets[example] = forcing.encode(example.translation)
    given = [target.tolist() for target in targets.values()]
    _refuse_unknown(given, forcing.model.tgt_dict.unk(), examples[0].source.input_name, "wanted translations")
    waiting = {example: example.paraphrase for example in examples if example.paraphrase and example not in targets}
    targets |= zip(waiting, greedy(forcing.model, list(waiting.values())), strict=True)
    return [targets[example] for example in examples]


def _choices(scores: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    own = scores.gather(1, wanted)
    others = scores.scatter_(1, wanted, -torch.inf).topk(min(_CHOICES, scores.shape[1]) - 1)
    # A near tie counts as agreeing: rounding can turn one.
    agrees = own > others.values[:, :1] - 0.3
    shares = torch.cat([own, others.values.masked_fill(~agrees, -torch.inf)], dim=1).softmax(dim=1)
    return torch.cat([wanted, others.indices], dim=1).cpu(), shares.cpu()


def _refuse_unknown(rows: Sequence[Sequence[int]], unknown: int, name: str, what: str) -> None:
    if 2 * sum(row.count(unknown) for row in rows) > sum(map(len, rows)):
        raise UserError(
            f"{name}: most words of the {what} are not in the model's dictionary; check the columns and the languages"
        )
