"""From pairs of lines to what the decoder should say at each token."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fairseq_neuron_steer.core.errors import UserError, located
from fairseq_neuron_steer.core.progress import progress
from fairseq_neuron_steer.core.sentences import Sentence
from fairseq_neuron_steer.fitting.forcing import Forcing
from fairseq_neuron_steer.fitting.settings import Pair
from fairseq_neuron_steer.translator import Translator

_ALTERNATIVES = 16
_TOKENS_WITHOUT_GRADIENT = 640


@dataclass(frozen=True, eq=False)
class Lesson:
    """At each token of `target`, the decoder should give `shares` [tokens, n] to the ids `choices`, its own first."""

    source: Sentence
    paraphrase: Sentence | None
    target: Tensor
    words: frozenset[int] | None
    choices: Tensor | None = None
    shares: Tensor | None = None
    is_given: bool = False

    @property
    def size(self) -> int:
        return max(len(self.source.ids) + 1, len(self.target))


def sentences_of(model: Translator, pairs: Sequence[Pair], name: str) -> list[tuple[Sentence, Sentence | None]]:
    """Each pair's source and paraphrase, checked against the model."""

    def split(text: str, index: int) -> Sentence:
        (sentence,) = model.sentences([text], name, start=index)
        if not sentence.ids:
            raise UserError(f"{sentence.place}: a sentence is blank; fill it in or remove the pair")
        return sentence

    sides = []
    for number, pair in enumerate(pairs):
        index = number if pair.line is None else pair.line - 1
        if pair.paraphrase is None and not (pair.translation or "").strip():
            raise UserError(f"{name}, line {index + 1}: the pair has no paraphrase and no translation; give one")
        sides.append((split(pair.source, index), None if pair.paraphrase is None else split(pair.paraphrase, index)))
    _refuse_unknown([source.ids for source, _ in sides], model.src_dict.unk(), f"{name}: most of the sentences")
    return sides


def lessons_of(
    forcing: Forcing, pairs: Sequence[Pair], sides: Sequence[tuple[Sentence, Sentence | None]]
) -> list[Lesson]:
    """Lessons with their targets: the given translation, or the model's own of the paraphrase."""
    lessons = []
    for pair, (source, paraphrase) in zip(pairs, sides, strict=True):
        lesson = Lesson(source, paraphrase, torch.empty(0), pair.words or _changed_words(source, paraphrase))
        if pair.translation is not None:
            with located(source.place):
                target = forcing.encode(pair.translation)
            choices, shares = target[:, None].expand(-1, _ALTERNATIVES), torch.eye(1, _ALTERNATIVES)
            lesson = replace(
                lesson, target=target, choices=choices, shares=shares.expand(len(target), -1), is_given=True
            )
        lessons.append(lesson)
    given = [lesson.target.tolist() for lesson in lessons if lesson.choices is not None]
    _refuse_unknown(given, forcing.model.tgt_dict.unk(), f"{sides[0][0].input_name}: most of the wanted translations")
    waiting = [lesson.paraphrase for lesson in lessons if lesson.choices is None and lesson.paraphrase is not None]
    own = iter(list(progress(forcing.model.translate_tokens(waiting, beam=1), "translating", len(waiting))))
    return [replace(lesson, target=next(own)) if lesson.choices is None else lesson for lesson in lessons]


@torch.no_grad()
def with_alternatives(forcing: Forcing, lessons: Sequence[Lesson]) -> list[Lesson]:
    """Add what else the model might have said for each paraphrase, and how likely it was.

    Against these shares, a token that the edit need not change has no gradient, so the edit stays small.
    """
    done = {}
    waiting = [lesson for lesson in lessons if lesson.choices is None]
    for batch in progress(list(batches_of(waiting)), "reading", unit="batch"):
        targets = [lesson.target for lesson in batch]
        features = forcing.features([lesson.paraphrase or lesson.source for lesson in batch], targets)
        scores, wanted = forcing.log_probabilities(features), torch.cat(targets).to(features.device)[:, None]
        others = scores.scatter(1, wanted, -torch.inf).topk(min(_ALTERNATIVES, scores.shape[1]) - 1)
        choices = torch.cat([wanted, others.indices], dim=1).cpu()
        shares = torch.cat([scores.gather(1, wanted), others.values], dim=1).softmax(dim=1).cpu()
        choices, shares = (torch.nn.functional.pad(x, (0, _ALTERNATIVES - x.shape[1])) for x in (choices, shares))
        lengths = [len(target) for target in targets]
        for lesson, own_choices, own_shares in zip(batch, choices.split(lengths), shares.split(lengths), strict=True):
            done[lesson] = replace(lesson, choices=own_choices, shares=own_shares)
    return [done.get(lesson, lesson) for lesson in lessons]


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


def _changed_words(source: Sentence, paraphrase: Sentence | None) -> frozenset[int] | None:
    """The source's words that differ; for an inserted word, the one after it."""
    if paraphrase is None:
        return None
    steps = difflib.SequenceMatcher(None, source.words, paraphrase.words, autojunk=False).get_opcodes()
    spans = [range(start, max(end, start + 1)) for kind, start, end, _, _ in steps if kind != "equal"]
    return frozenset(word for span in spans for word in span if word < len(source.words)) or None


def _refuse_unknown(rows: Sequence[Sequence[int]], unknown: int, what: str) -> None:
    if 2 * sum(row.count(unknown) for row in rows) > sum(map(len, rows)):
        raise UserError(f"{what}' words are not in the model's dictionary; check the columns and the languages")
