"""The frozen model, made to read a given translation."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.modeling.decoder_weights import is_plain_linear
from fairseq_neuron_steer.modeling.kernels import PackedLinear
from fairseq_neuron_steer.modeling.tuned import can_be_tuned
from fairseq_neuron_steer.plugin.sources import control_tokens
from fairseq_neuron_steer.text.sentences import Sentence
from fairseq_neuron_steer.translator import Translator

_RIVAL_TOKENS = 3000
# Logits are made in pieces that stay in the processor's cache.
_ROWS_OF_LOGITS = 128
# Narrower models spend their time elsewhere than in matrix products.
_WIDTH_WORTH_QUANTISING = 256


def quickened(model: Translator) -> Translator:
    """The same weights, multiplied in int8 where that is faster. Good for scoring, but not for training."""
    is_wide = model.info.shape()[1] >= _WIDTH_WORTH_QUANTISING
    if not (is_wide and model.driver.settings == RunSettings() and can_be_tuned(model.models)):
        return model
    twin = Translator(model.cfg, model.task, list(model.models), "int8")
    twin.driver.plan = model.driver.plan
    return twin


def greedy(model: Translator, sentences: Sequence[Sentence]) -> list[Tensor]:
    found = progress(model.translate_tokens(sentences, beam=1), "translating", len(sentences))
    # A translation that runs on to the length limit is nothing that fit's user can mend.
    with redirect_stderr(io.StringIO()):
        return list(found)


@contextmanager
def frozen(model: Translator) -> Iterator[None]:
    """No weight takes a gradient inside the block, and an edit's parameters do."""
    trainable = [weight for weight in model.models.parameters() if weight.requires_grad]
    for weight in trainable:
        weight.requires_grad_(False)
    try:
        # cuDNN has no backward pass for an LSTM in evaluation mode.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            yield
    finally:
        for weight in trainable:
            weight.requires_grad_(True)


class Forcing:
    """Targets are token ids as the generator returns them: any language tag, the text, and the closing token."""

    def __init__(self, model: Translator, example: Sentence) -> None:
        self.model, self._network = model, model.models[0]
        self._dictionary = model.tgt_dict
        self._controls = control_tokens(model.task, self._dictionary)
        self._end = model.task.build_generator(model.models, model.cfg.generation).eos
        # mBART's generator stops at a language tag, which comes after EOS.
        self._closing = list(dict.fromkeys([self._dictionary.eos(), self._end]))
        # Each task has its own way to open a translation, so ask it what it would tell a generator.
        listener = SimpleNamespace(generate=lambda *_, **options: options)
        asked = model.task.inference_step(listener, model.models, next(model.samples([example], 1, 1))[0])
        self._start = self._end if asked.get("bos_token") is None else asked["bos_token"]
        self._tags = [] if asked.get("prefix_tokens") is None else asked["prefix_tokens"][0].tolist()

    def encode(self, translation: str) -> Tensor:
        unknown = self._dictionary.unk()
        ids = [self._dictionary.index(piece) for piece in self.model.driver.sources.segment(translation)]
        tokens = [*self._tags, *(unknown if token in self._controls else token for token in ids), *self._closing]
        if len(tokens) > (limit := self._network.max_decoder_positions()):
            raise UserError(f"the translation has {len(tokens)} tokens, over the model's limit of {limit}; split it")
        return torch.tensor(tokens)

    def features(self, sentences: Sequence[Sentence], targets: Sequence[Tensor]) -> Tensor:
        """The decoder's last states [tokens, width] under the model's current edits, target after target."""
        driver, device = self.model.driver, self.model.device
        sample, ordered = driver.sources.collate(sentences)
        rows = sample["id"]
        sample["net_input"] = {key: sample["net_input"][key].to(device) for key in ("src_tokens", "src_lengths")}
        previous = pad_sequence([targets[row].roll(1) for row in rows], True, self._dictionary.pad())
        previous[:, 0] = self._start
        with driver.tuned_linears(), driver.editing(sample, ordered):
            encoded = self._network.encoder(**sample["net_input"])
            states = self._network.decoder.extract_features(previous.to(device), encoder_out=encoded)[0]
        is_real = torch.arange(previous.shape[1]) < torch.tensor([len(target) for target in targets])[:, None]
        return states[rows.argsort()][is_real]

    def _log_probabilities(self, features: Tensor) -> Tensor:
        """[tokens, vocabulary]"""
        with self.model.driver.tuned_linears():
            logits = self._network.decoder.output_layer(features[None])
        return self._network.get_normalized_probs((logits, None), log_probs=True)[0]

    def read(self, sentences: Sequence[Sentence], targets: Sequence[Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
        """A few tokens at a time: their log probabilities [tokens, vocabulary], and the targets' ids [tokens, 1]."""
        features = self.features(sentences, targets)
        wanted = torch.cat(list(targets)).to(features.device)[:, None]
        for rows, tokens in zip(features.split(_ROWS_OF_LOGITS), wanted.split(_ROWS_OF_LOGITS), strict=True):
            yield self._log_probabilities(rows), tokens

    def narrowed(self, tokens: Tensor, shares: Tensor) -> Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]:
        """A cheaper softmax, over the targets' tokens and the rivals that have most of `shares`.

        The result takes features and token ids [tokens, n], and gives their log probabilities and which are listed.
        """
        layer = getattr(self._network.decoder, "output_projection", None)
        size = len(self._dictionary)
        if layer is None or not is_plain_linear(layer) or size <= 2 * _RIVAL_TOKENS:
            return lambda features, ids: (self._log_probabilities(features).gather(1, ids), ids >= 0)
        mass = torch.zeros(size).index_add_(0, tokens.flatten(), shares.flatten())
        mass[tokens[:, 0]] = torch.inf
        kept = mass.topk(min(size, int(mass.isinf().sum()) + _RIVAL_TOKENS)).indices.to(self.model.device)
        column = torch.full((size,), -1, device=kept.device).index_put_((kept,), torch.arange(len(kept)).to(kept))
        weight, bias = layer.weight[kept].detach(), None if layer.bias is None else layer.bias[kept].detach()
        run = self.model.driver.settings
        packed = PackedLinear(weight, bias, run.precision) if weight.is_cpu and run.fast_path else None

        def listed(features: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
            logits = packed(features) if packed else torch.nn.functional.linear(features, weight, bias)
            return logits.log_softmax(dim=1).gather(1, column[ids].clamp(min=0)), column[ids] >= 0

        return listed
