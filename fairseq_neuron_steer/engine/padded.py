"""Padded batches through fairseq's modules, for whatever the scheduler does not serve."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import nn

from fairseq_neuron_steer.edits.model_info import ENCODER_SITES
from fairseq_neuron_steer.engine import generator as stock
from fairseq_neuron_steer.engine.fast_path import FastPath
from fairseq_neuron_steer.engine.requests import Request, Result, Search
from fairseq_neuron_steer.engine.shadows import Shadows
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing
from fairseq_neuron_steer.modeling.sources import Sample
from fairseq_neuron_steer.modeling.wrapping import shadow
from fairseq_neuron_steer.records.recording import BatchRecorder
from fairseq_neuron_steer.text.batching import batches, windows

if TYPE_CHECKING:
    from fairseq_neuron_steer.engine.core import Engine

_DECODED_ROWS = 320
_SOURCE_TOKENS_A_ROW = 32
_ENCODED_TOKENS = 1536
# Sentences that are sorted together. Their activations wait in memory, so recording takes fewer.
_WINDOW, _RECORDED_WINDOW = 2048, 256


def run(
    engine: Engine,
    fast: FastPath | None,
    generator: Any,
    search: Search | None,
    requests: Iterator[Request],
) -> Iterator[Result]:
    """Batches of like length, from a window of the requests."""
    size, tokens = _batch_limits(search)
    first = next(requests)
    largest = 1 if size == 1 else _RECORDED_WINDOW if first.record or first.is_patched else _WINDOW
    for window in windows(itertools.chain([first], requests), 4 * size, largest):
        results: dict[Request, Result] = {}
        for rows in batches([len(request.sentence.tokens) for request in window], size, tokens):
            sample = engine.sources.collate([window[row].sentence for row in rows], engine.device)
            batch = [window[rows[row]] for row in sample["id"].tolist()]
            found = run_batch(engine, fast, engine.task.inference_step, generator, sample, batch, True)
            results |= zip(batch, found, strict=True)
        yield from (results[request] for request in window)


def run_batch(
    engine: Engine,
    fast: FastPath | None,
    step: stock.InferenceStep,
    generator: Any,
    sample: Sample,
    requests: Sequence[Request],
    own_limits: bool,
    **options: Any,
) -> list[Result]:
    """A sentence with no tokens gets an empty hypothesis, not an invented one."""
    results = [never_empty(generator, Result(request.sentence)) for request in requests]
    rows = [row for row, request in enumerate(requests) if request.sentence.ids]
    if not rows:
        return results
    if len(rows) < len(requests):
        sample, options = (stock.only_rows(value, rows, len(requests)) for value in (sample, options))
        stock.trim_padding(sample, engine.sources.dictionary.pad())
    kept, src_tokens = [requests[row] for row in rows], sample["net_input"]["src_tokens"]
    recorder = None
    if kept[0].record is not None:
        batch = engine.sources.batch(src_tokens, [request.sentence for request in kept])
        recorder = BatchRecorder(kept[0].record, engine.describe(), batch)
    overflowed: set[int] = set()
    with Shadows(engine, fast.linears if fast else None, overflowed) as shadows:
        networks = shadows.edited(sample, kept, recorder)
        decoded = None
        if generator is not None:
            own = shadow(generator, shadows.memo) if isinstance(generator, nn.Module) else generator
            if own_limits and stock.length_limit(generator, 0) is not None:
                vars(own).update(search=stock.SourceLimitedSearch(generator), should_set_src_lengths=True)
            decoded = step(own, networks, sample, **options)
        elif kept[0].record is None or kept[0].record.reaches(ENCODER_SITES):
            with torch.inference_mode():
                for network in networks:
                    network.encoder.forward_torchscript(sample["net_input"])
    for place, row in enumerate(rows):
        done = partial(replace, results[row])
        if place in overflowed:
            results[row] = done(overflowed=True)
            continue
        results[row] = done(recording=recorder.recording(place) if recorder else None)
        if decoded is not None:
            length = len(kept[place].sentence.tokens) if own_limits else src_tokens.shape[1]
            results[row] = _decoded(results[row], decoded[place], stock.length_limit(generator, length))
    return _with_decoder_states(engine, fast, requests, results) if kept[0].records_decoder else results


def _with_decoder_states(
    engine: Engine, fast: FastPath | None, requests: Sequence[Request], results: Sequence[Result]
) -> list[Result]:
    """A generator does not say which of its rows became the best hypothesis, so the model reads that again."""
    targets = {
        request: request.target or engine.targets.from_tokens(result.hypotheses[0]["tokens"], result.sentence)
        for request, result in zip(requests, results, strict=True)
        if result.recording
    }
    forcing = TeacherForcing(engine, linears=fast.linears if fast else None)
    found = iter(forcing.recordings(list(targets), list(targets.values())) if targets else ())
    return [replace(each, recording=each.recording | next(found)) if each.recording else each for each in results]


def never_empty(generator: Any, result: Result) -> Result:
    return (
        replace(result, hypotheses=[stock.empty_hypothesis(generator)])
        if generator and not result.hypotheses
        else result
    )


def _decoded(result: Result, hypotheses: Sequence[Any], limit: int | None) -> Result:
    is_cut = limit is not None and len(hypotheses[0]["tokens"]) > limit
    return replace(result, hypotheses=hypotheses, cut_off=limit if is_cut else None)


def _batch_limits(search: Search | None) -> tuple[int, int]:
    """The most sentences and source tokens in a padded batch."""
    if search is None:
        return _ENCODED_TOKENS, _ENCODED_TOKENS
    size = search.batch_size or max(1, min(_DECODED_ROWS // search.beam, _DECODED_ROWS // 2))
    return size, size * _SOURCE_TOKENS_A_ROW * (2 if search.batch_size else 1)
