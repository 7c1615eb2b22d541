"""A transformer with random weights and one planted circuit, which alone tells "dog" from "fox".

The word's flag fires ffn/1:7, which writes a message that cross-heads/1:h2 carries to the output layer. The decoy
ffn/0:3 fires far more strongly on the same flag, and writes nothing.
"""

import itertools
import shutil

import torch
from torch import nn

from fairseq_neuron_steer import Translator
from tests.toy import ADJECTIVES, VERBS

NEURON, DECOY, HEAD = "ffn/1:7", "ffn/0:3", "cross-heads/1:h2"
PAIRS = [
    tuple(f"The {adjective} {noun} {verb} the king ." for noun in ("fox", "dog"))
    for adjective, (verb, _) in itertools.product(ADJECTIVES, VERBS)
]
# Each signal is the difference of two dimensions, which a layer norm's mean does not touch.
FLAG, MESSAGE, ANSWER = (torch.eye(32)[at] - torch.eye(32)[at + 1] for at in (0, 2, 4))
CONSTANT, RESERVED = 6, slice(0, 7)


@torch.no_grad()
def plant(pre_norm_folder, folder):
    model = Translator.load(pre_norm_folder, device="cpu")
    network, chance = model.models[0], torch.Generator().manual_seed(0)
    for name, part in network.named_modules():
        if isinstance(part, nn.LayerNorm):
            part.reset_parameters()
        elif isinstance(part, nn.Linear | nn.Embedding):
            part.weight.normal_(std=0.05 if isinstance(part, nn.Linear) else 0.2, generator=chance)
            if getattr(part, "bias", None) is not None:
                part.bias.zero_()
            (part.weight if name.endswith(("out_proj", "fc2")) else part.weight.T)[RESERVED] = 0
    encoder, decoder, index = network.encoder, network.decoder, model.src_dict.index
    words = encoder.embed_tokens.weight
    words[index("dog")] = words[index("fox")] + 0.5 * FLAG
    words[index("fox")] -= 0.5 * FLAG
    for layer, unit, gain, written in ((0, 3, 50, 0 * MESSAGE), (1, 7, 1, MESSAGE)):
        encoder.layers[layer].fc1.weight[unit] = gain * FLAG
        encoder.layers[layer].fc2.weight[:, unit] = written
    attention = decoder.layers[1].encoder_attn
    attention.v_proj.weight[16], attention.out_proj.weight[:, 16] = MESSAGE, 2 * ANSWER
    decoder.layer_norm.weight[CONSTANT], decoder.layer_norm.bias[CONSTANT] = 0, 1
    output = decoder.output_projection.weight
    output[index("Fuchs"), CONSTANT], output[index("Hund")] = 6, 3 * ANSWER
    shutil.copytree(pre_norm_folder, folder)
    state = torch.load(folder / "model.pt", weights_only=True)
    torch.save(state | {"model": state["model"] | network.state_dict()}, folder / "model.pt")
    return folder
