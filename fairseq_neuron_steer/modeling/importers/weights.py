"""Reading a repository's weights, mapped from disk where their format allows, and laying them out for a model."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.fingerprint import FUSED_COPY
from fairseq_neuron_steer.modeling.importers.repository import Repository, damaged, read_json
from fairseq_neuron_steer.modeling.importers.vocabulary import Vocabulary

_FILES = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_ENCODER, _DECODER, _OUTPUT = (
    "encoder.embed_tokens.weight",
    "decoder.embed_tokens.weight",
    "decoder.output_projection.weight",
)
OUTPUT_BIAS = "decoder.output_projection.bias"
# A logit that no token overcomes, and that float16 holds.
_NEVER = -1e4

Weights = dict[str, Tensor]


def read_weights(repository: Repository) -> Weights:
    """In their stored precision, and without the "model." in front of their names."""
    files = [repository.file(*_FILES)]
    if files[0].suffix == ".json":
        shards = set(map(str, read_json(files[0]).get("weight_map", {}).values()))
        if not shards or any(Path(shard).name != shard for shard in shards):
            raise damaged(files[0])
        files = list(map(repository.file, sorted(shards)))
    return {name.removeprefix("model."): tensor for file in files for name, tensor in _read(file).items()}


def _read(file: Path) -> Weights:
    if file.suffix == ".safetensors":
        try:
            return safetensors.torch.load_file(file)
        except safetensors.SafetensorError:
            raise damaged(file) from None
    with formats.unpickling(file):
        content = torch.load(file, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(file))
    if not isinstance(content, dict) or not all(isinstance(value, Tensor) for value in content.values()):
        raise UserError(f"{file} is not a model's weights; save the model again with save_pretrained")
    return content


@dataclass(frozen=True)
class TokenTables:
    """The three tables with a row for each token. Those that are equal are one object."""

    encoder: Tensor
    decoder: Tensor
    output: Tensor

    @classmethod
    def take(cls, weights: Weights, repository: Repository) -> TokenTables:
        """Remove them from `weights`. A file holds tied tables under any one of their names, or under each."""
        distinct: list[Tensor] = []
        found = {}
        for name in (_ENCODER, _DECODER, "shared.weight", "lm_head.weight", _OUTPUT):
            if (table := weights.pop(name, None)) is not None:
                found[name] = next((each for each in distinct if each.equal(table)), table)
                distinct.append(found[name])
        output = found.get("lm_head.weight", found.get(_OUTPUT))
        if not found or (output is None and repository.config.get("tie_word_embeddings") is False):
            raise _lacks(repository, "lm_head.weight" if found else "shared.weight")
        tied = found.get("shared.weight", found.get(_DECODER, distinct[-1]))
        decoder = found.get(_DECODER, tied)
        return cls(found.get(_ENCODER, tied), decoder, decoder if output is None else output)

    def reordered(self, source: Vocabulary, target: Vocabulary, bias: Tensor | None) -> Weights:
        """With fairseq's rows and names. A bias appears where there was one, or where a new row must be banned."""
        decoder = target.reordered(self.decoder)
        weights = {
            _ENCODER: decoder if self.encoder is self.decoder and source == target else source.reordered(self.encoder),
            _DECODER: decoder,
            _OUTPUT: decoder if self.output is self.decoder else target.reordered(self.output),
        }
        if target.has_new_row or (bias is not None and bias.any()):
            bias = torch.zeros(len(self.output)) if bias is None else bias.flatten().float()
            weights[OUTPUT_BIAS] = target.reordered(bias, _NEVER)
        return weights


def sharing(weights: Mapping[str, Tensor]) -> tuple[bool, bool]:
    """Whether the decoder's embeddings are also the encoder's, and also its output layer."""
    return weights[_DECODER] is weights[_ENCODER], weights[_DECODER] is weights[_OUTPUT]


def state_dict(model: nn.Module, weights: Mapping[str, Tensor], repository: Repository) -> Weights:
    """Just what `model` will load, so that weights which do not fit their config fail now, and by name."""
    state = {name: buffer for name, buffer in model.named_buffers() if name.endswith(".version")}
    for name, wanted in model.named_parameters(remove_duplicate=False):
        if FUSED_COPY.fullmatch(name):
            continue
        if name not in weights:
            raise _lacks(repository, name)
        state[name] = weights[name]
        if not state[name].is_floating_point() or state[name].element_size() < 2:
            raise UserError(f"{repository.name} is quantised ({name} is {state[name].dtype}); use the original model")
        if state[name].shape != wanted.shape:
            raise UserError(
                f"{repository.name}: {name} is {list(state[name].shape)}, and its config says {list(wanted.shape)}; "
                "use the config.json that was saved with these weights"
            )
    return state


def _lacks(repository: Repository, name: str) -> UserError:
    return UserError(
        f"the weights of {repository.name} lack {name}; save the whole model, with its decoder, by save_pretrained"
    )
