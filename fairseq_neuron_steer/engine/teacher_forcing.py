"""One model, made to read given translations. Gradients reach the edits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.engine.fast_path import Linears, use_linears
from fairseq_neuron_steer.engine.generator import opening
from fairseq_neuron_steer.engine.requests import Request, Search
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.sources import control_tokens, text_ids
from fairseq_neuron_steer.modeling.wrapping import shadow

# Logits are made in pieces that stay in the processor's cache.
_ROWS_OF_LOGITS = 128


class TeacherForcing:
    """Targets are token ids as the generator returns them: any language tag, the text, and the closing token."""

    def __init__(self, engine: Engine, member: int = 0, linears: Linears | None = None) -> None:
        """`linears` replace the fast path's usual ones."""
        fast = None if linears else engine.fast_path()
        self.engine, self._member, self._linears = engine, member, fast.linears if fast else linears
        self.dictionary = engine.task.target_dictionary
        self._controls = control_tokens(engine.task, self.dictionary)
        memo: dict[nn.Module, Any] = {}
        self.network = shadow(engine.models[member], memo)
        use_linears(self._linears, memo)
        generator = engine.generator(Search(1))
        # mBART's generator stops at a language tag, which comes after EOS.
        self._closing = list(dict.fromkeys([self.dictionary.eos(), generator.eos]))
        sample = engine.sources.collate([engine.sources.example], engine.device)
        opened = opening(engine.task.inference_step, generator, engine.models, sample)
        self._start: int = opened[0] if opened else generator.eos
        tags = opened[1] if opened else None
        self._tags = [] if tags is None else tags[0].tolist()

    def target(self, pieces: Sequence[str]) -> Tensor:
        tokens = [*self._tags, *text_ids(pieces, self.dictionary, self._controls), *self._closing]
        if len(tokens) > (limit := self.network.max_decoder_positions()):
            raise UserError(f"the translation has {len(tokens)} tokens, over the model's limit of {limit}; split it")
        return torch.tensor(tokens)

    def features(self, requests: Sequence[Request], targets: Sequence[Tensor]) -> Tensor:
        """The decoder's last states [tokens, width], target after target."""
        device = self.engine.device
        sample = self.engine.sources.collate([request.sentence for request in requests], device)
        rows = sample["id"].tolist()
        network = self.engine.prepare(self._linears, sample, [requests[row] for row in rows])[self._member]
        previous = pad_sequence([targets[row].roll(1) for row in rows], True, self.dictionary.pad())
        previous[:, 0] = self._start
        encoded = network.encoder.forward_torchscript(sample["net_input"])
        states = network.decoder.extract_features(previous.to(device), encoder_out=encoded)[0]
        is_real = torch.arange(previous.shape[1]) < torch.tensor([len(target) for target in targets])[:, None]
        return states[sample["id"].argsort()][is_real]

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
