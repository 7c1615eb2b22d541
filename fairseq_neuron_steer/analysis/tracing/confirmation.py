"""The test of a ranking: really patch its top neurons, translate, and see what comes out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from sacrebleu.metrics import CHRF

from fairseq_neuron_steer.analysis.tracing.contrasts import Contrast
from fairseq_neuron_steer.analysis.tracing.patches import Patcher, patched
from fairseq_neuron_steer.edits.aiming import Aim
from fairseq_neuron_steer.edits.interventions import Intervention
from fairseq_neuron_steer.edits.model_info import DECODER_SITES
from fairseq_neuron_steer.edits.patching import Patch
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.engine.requests import Request
from fairseq_neuron_steer.files.progress import progress

COUNTS = (1, 3, 10, 30, 100, 300, 1000)


@dataclass(frozen=True)
class Point:
    """With the top `count` neurons or heads patched: the `translations`, and two shares of them.

    `turned` ones are nearer to the wanted translation than to the plain one, by chrF. `exact` ones are the wanted one.
    """

    count: int
    turned: float
    exact: float
    translations: Sequence[str]


def curves(
    patcher: Patcher, site: str, rankings: Mapping[str, Ranking], contrasts: Sequence[Contrast], size: int
) -> dict[str, list[Point]]:
    """`size` neurons count as one: those of a head."""
    layers, width = patcher.info.shape(site)
    counts = [count for count in COUNTS if count * size < layers * width]
    # In a search the output is not known beforehand, so the decoder's donors run beside it.
    patches = [Patch(1.0, donor=each.donor or each.source) for each in contrasts]
    patches = patches if site in DECODER_SITES else patcher.patches(site, contrasts)

    def requests() -> Iterator[Request]:
        for ranking in rankings.values():
            for count in counts:
                neurons = torch.from_numpy(ranking.select(count * size))
                at, zeroed = patcher.at(site, neurons), {Intervention(0, site, neurons, 0.0): Aim(1.0)}
                for contrast, patch in zip(contrasts, patches, strict=True):
                    own = contrast.request
                    yield patched(contrast, at, patch) if contrast.donor else replace(own, aims={**own.aims, **zeroed})

    total = len(rankings) * len(counts) * len(contrasts)
    results = iter(progress(patcher.model.run(requests()), "patching", total))
    return {name: [_point(n, contrasts, [next(results).text for _ in contrasts]) for n in counts] for name in rankings}


def _point(count: int, contrasts: Sequence[Contrast], translations: Sequence[str]) -> Point:
    chrf, pairs = CHRF(), list(zip(contrasts, translations, strict=True))

    def is_turned(contrast: Contrast, text: str) -> bool:
        wanted, plain = (chrf.sentence_score(text, [other]).score for other in (contrast.wanted, contrast.plain))
        return wanted > plain

    turned = sum(text != each.plain and is_turned(each, text) for each, text in pairs)
    return Point(
        count, turned / len(pairs), sum(text == each.wanted for each, text in pairs) / len(pairs), translations
    )
