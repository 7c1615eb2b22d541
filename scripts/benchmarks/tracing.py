"""Time a layer-by-word map against the same patches in nnsight, and `neuron-steer trace` on a table.

python scripts/benchmarks/tracing.py map          (needs: pip install nnsight)
python scripts/benchmarks/tracing.py trace TABLE  (columns: source, donor)

nnsight is given the translations and the pairing of tokens, which `patch_map` has to find in its time.
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from fairseq_neuron_steer import Pair, Translator, patch_map
from fairseq_neuron_steer.analysis.examples import examples_of
from fairseq_neuron_steer.analysis.tracing.contrasts import Contrast, contrasts_of
from fairseq_neuron_steer.edits.patching import counterparts, word_tokens
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing

MODEL = "google-t5/t5-small"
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


def timed(call: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """The median, after a run to warm up."""
    result, seconds = call(), []
    for _ in range(REPEATS):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def time_maps() -> None:
    from nnsight import NNsight
    from transformers import AutoModelForSeq2SeqLM

    model, peer = Translator.load(MODEL, device="cpu"), NNsight(AutoModelForSeq2SeqLM.from_pretrained(MODEL))
    print(
        "| words | patch_map | nnsight, a pass for each cell | nnsight, a batch for each layer | largest difference |"
    )
    for pair in PAIRS:
        (contrast,) = contrasts_of(model, TeacherForcing(model.engine), examples_of(model, [Pair(*pair)], "pair"))
        ours, margins = timed(lambda pair=pair: patch_map(model, *pair).margins)
        loop = partial(peers_map, peer, model.models[0].encoder.task_prefix, contrast)
        others = [timed(partial(loop, is_batched)) for is_batched in (False, True)]
        times = " | ".join(f"{seconds:.2f} s ({seconds / ours:.1f}x)" for seconds, _ in others)
        difference = max(np.abs(found - margins).max() for _, found in others)
        print(f"| {margins.shape[1]} | {ours:.2f} s | {times} | {difference:.0e} |", flush=True)


def time_trace(table: str) -> None:
    command = [sys.executable, "-c", "from fairseq_neuron_steer.cli.main import main; main()", "trace"]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        flags = ["--model", MODEL, "--pairs", table, "--from=source", "--to=donor", "--output", folder]
        subprocess.run([*command, *flags], check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"{time.perf_counter() - start:.1f} s with start-up, {peak:.2f} GiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=("map", "trace"))
    parser.add_argument("table", nargs="?")
    args = parser.parse_args()
    time_maps() if args.job == "map" else time_trace(args.table)
