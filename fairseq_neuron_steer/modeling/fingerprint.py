"""The fingerprint that ties stored files to an encoder's or a decoder's weights, under any version of fairseq."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn

_SAMPLES = 4096
# fairseq 0.12.2 keeps copies of each encoder layer's weights for its fused kernel. No other version has them.
FUSED_COPY = re.compile(r"(encoder\.)?layers\.\d+\.(in_proj|out_proj|fc1|fc2)_(weight|bias)")
_COPIED_FROM = {
    "in_proj": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "out_proj": ("self_attn.out_proj",),
    "fc1": ("fc1",),
    "fc2": ("fc2",),
}


def fingerprint(stack: nn.Module) -> str:
    """A hash of evenly spaced weights of every parameter, rounded so that --fp16 does not change it."""
    return _hash(_parameters(stack))


def fingerprint_with_copies(encoder: nn.Module) -> str:
    """What files of format version 1 hold for these weights if they were made under fairseq 0.12.2."""
    weights = _parameters(encoder)
    for layer in [name.removesuffix("fc1.bias") for name in weights if name.endswith(".fc1.bias")]:
        for copy, sources in _COPIED_FROM.items():
            for kind in ("weight", "bias"):
                parts = [weights.get(f"{layer}{source}.{kind}", torch.empty(0)).cpu() for source in sources]
                weights[f"{layer}{copy}_{kind}"] = torch.cat(parts)
    return _hash(weights)


def _parameters(stack: nn.Module) -> dict[str, Tensor]:
    return {name: weight.detach() for name, weight in stack.named_parameters() if not FUSED_COPY.fullmatch(name)}


def _hash(weights: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        values = weights[name].flatten()
        digest.update(values[:: len(values) // _SAMPLES | 1].half().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
