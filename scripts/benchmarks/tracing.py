"""A layer-by-word map against the same patches in nnsight.

nnsight is given the translations and the pairing of tokens, which `patch_map` has to find in its time.
"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from measuring import Row, timed

from fairseq_neuron_steer import Pair, Translator, patch_map
from fairseq_neuron_steer.analysis.examples import examples_of
from fairseq_neuron_steer.analysis.tracing.contrasts import Contrast, contrasts_of
from fairseq_neuron_steer.edits.patching import counterparts, word_tokens
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing

LONG = "After a long meeting with the board on Tuesday, the manager said that {} would leave the company in spring."
PAIRS = [
    ("The doctor said that he was tired.", "The doctor said that she was tired."),
    ("The workers demanded higher wages.", "The workers demand higher wages."),
    (LONG.format("he"), LONG.format("she")),
]
REPEATS = 3


@torch.no_grad()
def peers_map(peer, prefix: list[int], contrast: Contrast, is_batched: bool) -> np.ndarray:
    """One forward pass for each cell, or one for each layer with a row for each word."""
    # transformers' ids are one lower.
    source, donor = (torch.tensor([[*prefix, *each.tokens]]) - 1 for each in (contrast.source, contrast.donor))
    wanted, rivals, places = contrast.tokens - 1, contrast.rivals - 1, contrast.places
    previous = torch.cat([torch.zeros(1, dtype=torch.long), wanted[:-1]])[None]
    found, blocks = counterparts(contrast.source, contrast.donor), peer.encoder.block
    words = [[(len(prefix) + at, len(prefix) + found[at]) for at in word] for word in word_tokens(contrast.source)]
    given, margins = [], []
    with peer.trace(input_ids=donor, decoder_input_ids=previous):
        for block in blocks:
            given.append(block.output[0].save())
    for layer, block in enumerate(blocks):
        for batch in [words] if is_batched else [[word] for word in words]:
            with peer.trace(input_ids=source.expand(len(batch), -1), decoder_input_ids=previous.expand(len(batch), -1)):
                for row, word in enumerate(batch):
                    for own, theirs in word:
                        block.output[0][row, own] = given[layer][0, theirs]
                logits = peer.lm_head.output.save()
            margins += (logits[:, places, wanted[places]] - logits[:, places, rivals]).sum(dim=1).tolist()
    return np.reshape(margins, (len(blocks), -1))


def median_time(call: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """After a run to warm up."""
    result = call()
    return float(np.median([timed(call)[0] for _ in range(REPEATS)])), result


def rows(args: Namespace, _work: Path) -> Iterator[Row]:
    from nnsight import NNsight
    from transformers import AutoModelForSeq2SeqLM

    model, peer = Translator.load(args.model, device="cpu"), NNsight(AutoModelForSeq2SeqLM.from_pretrained(args.model))
    for pair in PAIRS:
        (contrast,) = contrasts_of(model, TeacherForcing(model.engine), examples_of(model, [Pair(*pair)], "pair"))
        ours, margins = median_time(lambda pair=pair: patch_map(model, *pair).margins)
        loop = partial(peers_map, peer, model.models[0].encoder.task_prefix, contrast)
        for way, is_batched in (("a pass for each cell", False), ("a batch for each layer", True)):
            seconds, found = median_time(partial(loop, is_batched))
            result = f"{seconds / ours:.1f}x, margins within {np.abs(found - margins).max():.0e}"
            yield f"`patch_map`, {margins.shape[1]} words", f"{ours:.2f} s", f"nnsight, {way} {seconds:.2f} s", result
