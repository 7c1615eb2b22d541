"""From pairs of lines to what the decoder should say at each token."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fairseq_neuron_steer.analysis.examples import Example, refuse_unknown
from fairseq_neuron_steer.edits.interventions import Aims
from fairseq_neuron_steer.engine.requests import Request
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing
from fairseq_neuron_steer.files.errors import located
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.fitting.frozen_model import greedy
from fairseq_neuron_steer.translator import Translator

_CHOICES = 16
_TOKENS_WITHOUT_GRADIENT = 512


@dataclass(frozen=True, eq=False)
class SoftTarget:
    """At each token of the target, the decoder should give `shares` [tokens, n] to the ids `choices`, its own first."""

    example: Example
    # The edits that the model has already.
    aims: Aims
    choices: Tensor
    shares: Tensor
    # From 0 to 1, how far each token is one that the model would not write without the edit.
    decisive: Tensor | None = None

    @property
    def tokens(self) -> Tensor:
        return self.choices[:, 0]

    @property
    def size(self) -> int:
        return max(len(self.example.source.ids) + 1, len(self.choices))


@torch.no_grad()
def soft_targets(model: Translator, examples: Sequence[Example]) -> list[SoftTarget]:
    """Wherever the unedited model agrees with a target, its whole distribution is wanted.

    It reads the paraphrase for this, or else the source. Against those shares, a token that the edit
    need not change has no gradient, which keeps the edit small and makes it learn faster.
    """
    forcing, aims = TeacherForcing(model.engine), {e: model.plan.aims(e.source) for e in examples}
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
                example, aims[example], *_choices(*own, best["alternatives"].T, best["alternative_scores"].T)
            )
    drafts = [
        SoftTarget(e, aims[e], wanted[e][:, None], torch.ones(len(wanted[e]), 1)) for e in examples if e not in targets
    ]
    for batch in progress(list(batches_of(drafts)), "reading", unit="batch"):
        requests = list(model.requests([draft.example.paraphrase or draft.example.source for draft in batch]))
        pieces = forcing.read(requests, [draft.tokens for draft in batch])
        found = zip(*(_read_choices(*piece) for piece in pieces), strict=True)
        lengths = [len(draft.tokens) for draft in batch]
        columns = (torch.cat(parts).split(lengths) for parts in found)
        for draft, choices, shares, own in zip(batch, *columns, strict=True):
            target = replace(draft, choices=choices, shares=shares)
            targets[draft.example] = target if draft.example.paraphrase else _sharpened(target, own)
    paraphrased = [target for target in targets.values() if target.decisive is None]
    for batch in progress(list(batches_of(paraphrased)), "comparing", unit="batch"):
        requests = [Request(target.example.source, target.aims) for target in batch]
        scores = forcing.scores(requests, [target.tokens for target in batch]).cpu()
        for target, own in zip(batch, scores.split([len(target.tokens) for target in batch]), strict=True):
            targets[target.example] = _sharpened(target, own)
    return [targets[example] for example in examples]


def _sharpened(target: SoftTarget, scores: Tensor) -> SoftTarget:
    """Certain of the tokens whose log probabilities, `scores`, are low when the model reads the source.

    The model half ignores many a paraphrase, and an edit that learnt its doubts would act in only some lines.
    """
    decisive = (1 - scores.exp() / target.shares[:, 0]).clamp(min=0).square()
    shares = target.shares * (1 - decisive[:, None])
    shares[:, 0] += decisive
    return replace(target, shares=shares, decisive=decisive)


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
    refuse_unknown(given, model.tgt_dict.unk(), examples[0].source.input_name, "wanted translations")
    return targets


def _read_choices(scores: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    best, own = scores.topk(min(_CHOICES, scores.shape[1])), scores.gather(1, wanted)
    return *_choices(wanted, own, best.indices, best.values), own[:, 0].cpu()


def _choices(wanted: Tensor, own: Tensor, ids: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
    """From the wanted tokens [tokens, 1] and the likeliest ones [tokens, n], each with their log probabilities."""
    others = scores.masked_fill(ids == wanted, -torch.inf).topk(ids.shape[1] - 1)
    # A near tie counts as agreeing: rounding can turn one.
    agrees = own > others.values[:, :1] - 0.3
    shares = torch.cat([own, others.values.masked_fill(~agrees, -torch.inf)], dim=1).softmax(dim=1)
    return torch.cat([wanted, ids.gather(1, others.indices)], dim=1).cpu(), shares.cpu()
