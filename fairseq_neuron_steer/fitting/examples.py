"""From pairs of lines to what the decoder should say at each token."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fairseq_neuron_steer.engine.notices import Notices
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.fitting.frozen_model import greedy
from fairseq_neuron_steer.fitting.settings import Pair
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Translator

_CHOICES = 16
_TOKENS_WITHOUT_GRADIENT = 512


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


@dataclass(frozen=True, eq=False)
class SoftTarget:
    """At each token of the target, the decoder should give `shares` [tokens, n] to the ids `choices`, its own first."""

    example: Example
    choices: Tensor
    shares: Tensor

    @property
    def tokens(self) -> Tensor:
        return self.choices[:, 0]

    @property
    def size(self) -> int:
        return max(len(self.example.source.ids) + 1, len(self.choices))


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
    _refuse_unknown([example.source.ids for example in examples], model.src_dict.unk(), name, "sentences")
    if all(e.translation is None and e.paraphrase and e.paraphrase.ids == e.source.ids for e in examples):
        raise UserError(f"{name}: to the model, both sides of every pair are the same; check the columns")
    return examples


@torch.no_grad()
def soft_targets(model: Translator, examples: Sequence[Example]) -> list[SoftTarget]:
    """Wherever the unedited model agrees with a target, its whole distribution is wanted.

    It reads the paraphrase for this, or else the source. Against those shares, a token that the edit
    need not change has no gradient, which keeps the edit small and makes it learn faster.
    """
    forcing = TeacherForcing(model.engine)
    wanted = _given_translations(model, forcing, examples)
    waiting = {example: example.paraphrase for example in examples if example.paraphrase and example not in wanted}
    targets: dict[Example, SoftTarget] = {}
    for example, result in zip(waiting, greedy(model, list(waiting.values()), _CHOICES), strict=True):
        best = result.hypotheses[0]
        wanted[example] = best["tokens"].cpu()
        # Where decoding has kept the likeliest tokens, the model need not read its own translation again.
        if "alternatives" in best and len(forcing.dictionary) > 2 * _CHOICES:
            own = wanted[example][:, None], best["positional_scores"][:, None]
            targets[example] = SoftTarget(
                example, *_choices(*own, best["alternatives"].T, best["alternative_scores"].T)
            )
    drafts = [SoftTarget(e, wanted[e][:, None], torch.ones(len(wanted[e]), 1)) for e in examples if e not in targets]
    for batch in progress(list(batches_of(drafts)), "reading", unit="batch"):
        requests = list(model.requests([draft.example.paraphrase or draft.example.source for draft in batch]))
        pieces = forcing.read(requests, [draft.tokens for draft in batch])
        found = zip(*(_read_choices(*piece) for piece in pieces), strict=True)
        choices, shares = (torch.cat(parts).split([len(draft.tokens) for draft in batch]) for parts in found)
        targets |= {
            draft.example: SoftTarget(draft.example, *own) for draft, *own in zip(batch, choices, shares, strict=True)
        }
    return [targets[example] for example in examples]


def batches_of(
    targets: Sequence[SoftTarget], tokens: int = _TOKENS_WITHOUT_GRADIENT, jitter: Callable[[], float] = lambda: 0.0
) -> Iterator[list[SoftTarget]]:
    """Targets of like length, up to `tokens` with padding. `jitter` varies who meets whom."""
    batch: list[SoftTarget] = []
    for target in sorted(targets, key=lambda target: target.size + jitter()):
        if batch and target.size * (len(batch) + 1) > tokens:
            yield batch
            batch = []
        batch.append(target)
    if batch:
        yield batch


def _given_translations(
    model: Translator, forcing: TeacherForcing, examples: Sequence[Example]
) -> dict[Example, Tensor]:
    targets = {}
    for example in examples:
        if example.translation is not None:
            with located(example.source.place):
                targets[example] = forcing.target(model.target_pieces(example.translation))
    given = [target.tolist() for target in targets.values()]
    _refuse_unknown(given, model.tgt_dict.unk(), examples[0].source.input_name, "wanted translations")
    return targets


def _read_choices(scores: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    best = scores.topk(min(_CHOICES, scores.shape[1]))
    return _choices(wanted, scores.gather(1, wanted), best.indices, best.values)


def _choices(wanted: Tensor, own: Tensor, ids: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """From the wanted tokens [tokens, 1] and the likeliest ones [tokens, n], each with their log probabilities."""
    others = scores.masked_fill(ids == wanted, -torch.inf).topk(ids.shape[1] - 1)
    # A near tie counts as agreeing: rounding can turn one.
    agrees = own > others.values[:, :1] - 0.3
    shares = torch.cat([own, others.values.masked_fill(~agrees, -torch.inf)], dim=1).softmax(dim=1)
    return torch.cat([wanted, ids.gather(1, others.indices)], dim=1).cpu(), shares.cpu()


def _refuse_unknown(rows: Sequence[Sequence[int]], unknown: int, name: str, what: str) -> None:
    if 2 * sum(row.count(unknown) for row in rows) > sum(map(len, rows)):
        raise UserError(
            f"{name}: most words of the {what} are not in the model's dictionary; check the columns and the languages"
        )
