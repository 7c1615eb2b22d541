"""Patched requests: their donors are encoded first, with no edits, and the values go into their aims."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F

import fairseq_neuron_steer.modeling  # noqa: F401 (first, because it imports fairseq quietly)
from fairseq_neuron_steer.edits.aiming import Aim
from fairseq_neuron_steer.edits.interventions import Intervention
from fairseq_neuron_steer.edits.model_info import ENCODER_SITES
from fairseq_neuron_steer.edits.patching import Patch, aligned, counterparts, widened, word_tokens
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.engine.fast_path import with_padded_attention
from fairseq_neuron_steer.engine.generator import only_rows
from fairseq_neuron_steer.engine.requests import Request, Result
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.sources import Sample, Sources
from fairseq_neuron_steer.text.batching import windows
from fairseq_neuron_steer.text.sentences import Overlong, Sentence

Run = Callable[[Iterable[Request]], Iterator[Result]]
RunBatch = Callable[[Sample, Sequence[Request], Mapping[str, Any]], list[Result]]
_WINDOW = 32
# The sites that hold all that is known of a token, in the order in which a layer passes them.
_STREAM = ("embedding", "residual", "layer", "final")


def every_token(sites: Iterable[str]) -> RecordSettings:
    return RecordSettings(None, list(sites), "token", with_prefix=True)


def split(sources: Sources, request: Request) -> Request:
    """With its donors' lines split into tokens."""

    def of_aim(aim: Aim) -> Aim:
        if not isinstance(aim, Patch) or aim.donor.tokens or aim.values is not None:
            return aim
        donor = sources.from_line(aim.donor.line, aim.donor.index, aim.donor.input_name, Overlong.REFUSE)
        if not donor.ids:
            raise UserError(f"{donor.place}: the model's tokeniser drops the whole donor; give another")
        return replace(aim, donor=donor)

    aims = {each: of_aim(aim) for each, aim in request.aims.items()}
    return replace(request, aims=aims) if request.is_patched else request


def filled(run: Run, requests: Sequence[Request]) -> list[Request]:
    """With the values of split donors at the encoder's sites. A decoder's donor runs beside it instead."""
    waiting = [
        (row, each, aim)
        for row, request in enumerate(requests)
        for each, aim in request.aims.items()
        if isinstance(aim, Patch) and aim.values is None and not each.in_decoder
    ]
    requests = list(requests)
    if not waiting:
        return requests
    record = every_token(each.site for _, each, _ in waiting)
    donors = {tuple(patch.donor.tokens): patch.donor for *_, patch in waiting}
    results = dict(zip(donors, run(Request(donor, record=record) for donor in donors.values()), strict=True))
    for row, each, patch in waiting:
        request, recording = requests[row], results[tuple(patch.donor.tokens)].recording
        assert recording is not None
        values = torch.from_numpy(recording.values[each.member][each.site])
        own = aligned(patch, request.sentence, values, list(each.masks))
        requests[row] = replace(request, aims={**request.aims, each: own})
    return requests


def as_decoded(sources: Sources, run: Run, request: Request) -> Request:
    """A patch of a whole layer leaves nothing of the words that it reaches, not even their length."""
    whole = {each: aim for each, aim in request.aims.items() if each.is_whole_layer and isinstance(aim, Patch)}
    if donor := next((patch.donor for patch in whole.values() if patch.words is None), None):
        return _replaced(request, donor)
    return _spliced(sources, run, request, whole) if whole else request


def _replaced(request: Request, donor: Sentence) -> Request:
    sentence, aims = request.sentence, request.aims.items()
    if (found := counterparts(sentence, donor)) == list(range(len(donor.tokens))):
        return request

    def moved(aim: Aim) -> Aim:
        if aim.words is None:
            return aim
        reached = {found[place] for word in aim.words for place in word_tokens(sentence)[word]}
        return replace(aim, words=frozenset(word for word, at in enumerate(word_tokens(donor)) if reached & set(at)))

    return replace(request, sentence=donor, aims={each: moved(aim) for each, aim in aims})


def _spliced(sources: Sources, run: Run, request: Request, whole: Mapping[Intervention, Patch]) -> Request:
    """The patched words get room for all their donor's pieces, from the lowest whole layer on.

    Up to there the sentence is encoded at its own length, so that the new pieces cannot reach the other words sooner.
    """
    layers = [(each, layer) for each in whole for layer, mask in each.masks.items() if mask is None]
    layers = sorted((pair for pair in layers if pair[0].site in _STREAM), key=_depth)
    patch = whole[layers[0][0]] if layers else None
    if patch is None or patch.values is not None:
        return request
    wide, old, places = widened(request.sentence, patch.donor, patch.words or frozenset())
    if len(old) == len(request.sentence.tokens):
        return request
    if not sources.fits(wide):
        raise UserError(f"{wide.place}: with its donor's pieces it is over the model's limit; shorten either line")
    aims: dict[Intervention, Aim] = {}
    for member, (each, layer) in {each.member: (each, layer) for each, layer in reversed(layers)}.items():
        states = _states_before(run, request, each, layer)
        prefix = len(states) - len(request.sentence.tokens)
        own = states[[*range(prefix), *(prefix + place for place in old)]]
        neurons = torch.zeros_like(each.neurons).index_fill(0, torch.tensor(layer), True)
        # Patches act in this order, so the donor's values then go over these.
        aims[Intervention(member, each.site, neurons, 1.0, is_patch=True)] = replace(
            patch, values={layer: own}, reach=torch.ones(len(own), 1)
        )
    for each, aim in request.aims.items():
        # A new intervention, as a batch orders its patches by the first sentence that has each.
        aims[replace(each) if each.is_patch and not each.in_decoder else each] = (
            replace(aim, places=places) if isinstance(aim, Patch) and aim.donor.tokens == patch.donor.tokens else aim
        )
    return replace(request, sentence=wide, aims=aims)


def _depth(at: tuple[Intervention, int]) -> tuple[float, int]:
    each, layer = at
    return math.inf if each.site == "final" else layer, _STREAM.index(each.site)


def _states_before(run: Run, request: Request, at: Intervention, layer: int) -> torch.Tensor:
    """[prefix + tokens, width]: what reaches this layer of the site, before anything acts there."""
    aims = {}
    for each, aim in request.aims.items():
        is_here = each.member == at.member and each.acts_at(at.site, layer)
        own = replace(each, neurons=each.neurons.index_fill(0, torch.tensor(layer), False)) if is_here else each
        if own.masks and not own.in_decoder:
            aims[own] = aim
    (result,) = run(filled(run, [Request(request.sentence, aims, record=every_token([at.site]))]))
    assert result.recording is not None
    return torch.from_numpy(result.recording.values[at.member][at.site][:, layer])


def run_patched(sources: Sources, run: Run, requests: Iterable[Request]) -> Iterator[Result]:
    asked: deque[Request] = deque()

    def ready() -> Iterator[Request]:
        for window in windows((split(sources, request) for request in requests), _WINDOW, _WINDOW):
            asked.extend(window)
            decoded = [as_decoded(sources, run, each) if each.search or each.target else each for each in window]
            yield from filled(run, decoded)

    for result in run(ready()):
        yield _as_asked(run, asked.popleft(), result)


def run_patched_batch(
    sources: Sources,
    run: Run,
    run_batch: RunBatch,
    sample: Sample,
    requests: Sequence[Request],
    options: Mapping[str, Any],
) -> list[Result]:
    asked, inputs = [split(sources, request) for request in requests], sample["net_input"]
    decoded = [as_decoded(sources, run, request) for request in asked]
    if decoded == asked:
        return run_batch(sample, filled(run, asked), options)
    own = sources.collate([request.sentence for request in decoded], inputs["src_tokens"].device)
    swapped = only_rows(own["net_input"], own["id"].argsort().tolist(), len(asked))
    inputs = inputs | {key: swapped[key] for key in ("src_tokens", "src_lengths")}
    results = run_batch(sample | {"net_input": inputs}, filled(run, decoded), options)
    rows = zip(asked, results, inputs["src_tokens"], sample["net_input"]["src_tokens"], strict=True)
    pad = sources.dictionary.pad()
    return [
        _as_asked(run, request, with_padded_attention(_on_own_tokens(request.sentence, result, used != pad), row, pad))
        if result.hypotheses[0]["attention"] is not None and result.hypotheses[0]["attention"].numel()
        else _as_asked(run, request, result)
        for request, result, used, row in rows
    ]


def _on_own_tokens(sentence: Sentence, result: Result, is_token: torch.Tensor) -> Result:
    """Attention with no padding, and to the sentence's tokens where it went to their counterparts."""
    rows = [-1 if place is None else place for place in counterparts(sentence, result.sentence)]
    attention = (F.pad(each["attention"][is_token], (0, 0, 0, 1))[rows] for each in result.hypotheses)
    return replace(
        result, hypotheses=[each | {"attention": own} for each, own in zip(result.hypotheses, attention, strict=True)]
    )


def _as_asked(run: Run, request: Request, result: Result) -> Result:
    """Where a donor was decoded in a sentence's place, the result and the encoder's rows are still the sentence's."""
    if result.sentence is request.sentence:
        return result
    recording = result.recording
    if recording and request.record and request.record.reaches(ENCODER_SITES):
        sites = [site for site in recording.values[0] if site in ENCODER_SITES]
        encoded = Request(request.sentence, request.aims, record=replace(request.record, sites=sites))
        (own,) = run(filled(run, [encoded]))
        recording = own.recording and own.recording | recording
    return replace(result, sentence=request.sentence, recording=recording)
