"""One model, made to read given translations. Gradients reach the edits."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from fairseq_neuron_steer.engine import donors
from fairseq_neuron_steer.engine.fast_path import Linears, use_linears
from fairseq_neuron_steer.engine.generator import opening
from fairseq_neuron_steer.engine.requests import Request, Search
from fairseq_neuron_steer.engine.shadows import Shadows, frozen
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.modeling.wrapping import shadow
from fairseq_neuron_steer.records.recording import Recording, Tape
from fairseq_neuron_steer.text.batching import batches
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.engine.core import Engine

# Logits are made in pieces that stay in the processor's cache.
_ROWS_OF_LOGITS = 128
_TOKENS_A_BATCH = 768


class TeacherForcing:
    """Targets are token ids as the generator returns them: any language tag, the text, and the closing token."""

    def __init__(self, engine: Engine, member: int = 0, linears: Linears | None = None) -> None:
        """`linears` replace the fast path's usual ones."""
        fast = None if linears else engine.fast_path()
        self.engine, self._member, self._linears = engine, member, fast.linears if fast else linears
        self.dictionary = engine.task.target_dictionary
        memo: dict[nn.Module, Any] = {}
        self.network = shadow(engine.models[member], memo)
        use_linears(self._linears, frozen(memo))
        generator = engine.generator(Search(1))
        # mBART's generator stops at a language tag, which comes after EOS.
        self._closing = list(dict.fromkeys([self.dictionary.eos(), generator.eos]))
        sample = engine.sources.collate([engine.sources.example], engine.device)
        opened = opening(engine.task.stock_step, generator, engine.models, sample)
        self._start: int = opened[0] if opened else generator.eos
        tags = opened[1] if opened else None
        self._tags = [] if tags is None else tags[0].tolist()
        self.forced = len(self._tags)

    def target(self, pieces: Sequence[str]) -> Tensor:
        tokens = [*self._tags, *self.engine.targets.ids(pieces), *self._closing]
        if len(tokens) > (limit := self.network.max_decoder_positions()):
            raise UserError(f"the translation has {len(tokens)} tokens, over the model's limit of {limit}; split it")
        return torch.tensor(tokens)

    def sentence(self, translation: str, steps: Sequence[Any], source: Sentence) -> Sentence:
        """A translation of `source`, split by these `steps`, with its words as they were typed."""
        split = self.engine.targets.from_text(translation, steps, source)
        with located(source.place):
            return replace(split, tokens=self.target(split.pieces).tolist())

    def features(self, requests: Sequence[Request], targets: Sequence[Tensor]) -> Tensor:
        """The decoder's last states [tokens, width], target after target."""
        return self._decoded(requests, targets, [self._member])[0][_is_real(targets)]

    def recordings(self, requests: Sequence[Request], targets: Sequence[Sentence]) -> list[Recording]:
        """Every member's states at the decoder's sites that the requests record."""
        assert requests[0].record is not None
        tape, tokens = Tape(requests[0].record, self.engine.describe()), [torch.tensor(t.tokens) for t in targets]
        with torch.no_grad():
            order = self._decoded(requests, tokens, range(len(self.engine.models)), tape)[1]
        states = tape.take()[order]
        return tape.recordings(self.engine.targets.batch(targets, states.device), states)

    def _decoded(
        self, requests: Sequence[Request], targets: Sequence[Tensor], members: Iterable[int], tape: Tape | None = None
    ) -> tuple[Tensor, Tensor]:
        """The last member's features [batch, tokens, width], and where the task's batch had each request."""
        engine, device = self.engine, self.engine.device
        split = (donors.split(engine.sources, each) for each in requests)
        requests = donors.filled(engine.run, [donors.as_decoded(engine.sources, engine.run, each) for each in split])
        sample = engine.sources.collate([request.sentence for request in requests], device)
        rows, order = sample["id"].tolist(), sample["id"].argsort()
        ordered = [targets[row] for row in rows]
        with Shadows(engine, self._linears, is_frozen=True) as shadows:
            networks = shadows.edited(
                sample, [requests[row] for row in rows], tape=tape, is_real=_is_real(ordered).to(device)
            )
            previous = pad_sequence([target.roll(1) for target in ordered], True, self.dictionary.pad())
            previous[:, 0] = self._start
            for member in members:
                encoded = networks[member].encoder.forward_torchscript(sample["net_input"])
                states = networks[member].decoder.extract_features(previous.to(device), encoder_out=encoded)[0]
        return states[order], order

    def log_probabilities(self, features: Tensor) -> Tensor:
        """[tokens, vocabulary]"""
        logits = self.network.decoder.output_layer(features[None])
        return self.network.get_normalized_probs((logits, None), log_probs=True)[0]

    def read(self, requests: Sequence[Request], targets: Sequence[Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
        """A few tokens at a time: their log probabilities [tokens, vocabulary], and the targets' ids [tokens, 1]."""
        features = self.features(requests, targets)
        wanted = torch.cat(list(targets)).to(features.device)[:, None]
        for rows, tokens in zip(features.split(_ROWS_OF_LOGITS), wanted.split(_ROWS_OF_LOGITS), strict=True):
            yield self.log_probabilities(rows), tokens

    def scores(self, requests: Sequence[Request], targets: Sequence[Tensor]) -> Tensor:
        """The log probability of each token, target after target."""
        return torch.cat([scores.gather(1, tokens)[:, 0] for scores, tokens in self.read(requests, targets)])


def log_probs(
    members: Sequence[TeacherForcing], requests: Sequence[Request], targets: Sequence[Tensor]
) -> list[Tensor]:
    """Of each target's tokens. An ensemble's probability is the mean of its members'."""
    lengths = [
        max(len(request.sentence.tokens), len(target)) for request, target in zip(requests, targets, strict=True)
    ]
    found: dict[int, Tensor] = {}
    for rows in progress(list(batches(lengths, _TOKENS_A_BATCH, _TOKENS_A_BATCH)), "scoring", unit="batch"):
        own = [targets[row] for row in rows]
        scores = torch.stack([member.scores([requests[row] for row in rows], own) for member in members])
        mean = scores.logsumexp(dim=0) - math.log(len(members))
        found |= zip(rows, mean.split(list(map(len, own))), strict=True)
    return [found[row] for row in range(len(requests))]


def _is_real(targets: Sequence[Tensor]) -> Tensor:
    lengths = torch.tensor([len(target) for target in targets])
    return torch.arange(int(lengths.max())) < lengths[:, None]
