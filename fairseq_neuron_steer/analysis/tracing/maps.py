"""Causal tracing of one pair: patch each word at each layer in turn, and see how far the translation moves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from fairseq_neuron_steer.analysis.examples import examples_of
from fairseq_neuron_steer.analysis.tracing.contrasts import Contrast, contrasts_of
from fairseq_neuron_steer.analysis.tracing.patches import Patcher, patched
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE
from fairseq_neuron_steer.edits.patching import Patch, reach_of
from fairseq_neuron_steer.engine.requests import Request
from fairseq_neuron_steer.files.drawn import Drawn
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.pairs import Pair

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator


@dataclass(frozen=True, eq=False, repr=False)
class PatchMap(Drawn):
    """`margins` [layers, words] are those after each patch, and `margin` and `donor_margin` the two sentences' own.

    A margin is the log probability of the wanted tokens less that of their rivals, which `choices` lists in pairs.
    The words are the source's or, at a site of the decoder, the wanted translation's.
    """

    site: str
    words: Sequence[str]
    margins: np.ndarray
    margin: float
    donor_margin: float | None
    choices: Sequence[tuple[str, str]]
    source: str
    donor: str | None
    plain: str
    wanted: str

    @property
    def layers(self) -> list[int]:
        return list(range(len(self.margins)))

    @property
    def values(self) -> np.ndarray:
        """[layers, words]: 0 is no effect, and 1 the donor's margin; or a tie, if the donor does not reach one."""
        return (self.margins - self.margin) / max(max(self.donor_margin or 0.0, 0.0) - self.margin, 1e-6)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, for JSON."""
        numbers = {name: getattr(self, name).astype(float).round(4).tolist() for name in ("margins", "values")}
        return vars(self) | {"layers": self.layers} | numbers

    def __repr__(self) -> str:
        rows = [("layer", self.words), *((str(n), [f"{v:.2f}" for v in row]) for n, row in enumerate(self.values))]
        widths = [max(5, len(word)) for word in self.words]
        table = (" ".join([name.ljust(5), *map(str.rjust, cells, widths)]) for name, cells in rows)
        return "\n".join([f"{self.site}: {self.plain!r} -> {self.wanted!r}", *table])


def patch_map(
    model: Translator, source: str, donor: str | None, site: str = DEFAULT_SITE, target: str | None = None
) -> PatchMap:
    """Where the donor's values move the source's greedy translation towards the donor's own, or towards `target`."""
    patcher = Patcher(model)
    site = patcher.site(site)
    found = contrasts_of(model, patcher.forcing, examples_of(model, [Pair(source, donor, target)], "the pair"))
    if not found:
        raise UserError("the source is already translated as wanted, so there is nothing to trace; try another pair")
    return map_of(patcher, found[0], site)


@torch.no_grad()
def map_of(patcher: Patcher, contrast: Contrast, site: str) -> PatchMap:
    (patch,), (layers, width) = patcher.patches(site, [contrast]), patcher.info.shape(site)
    sentence, prefix = patcher.words_at(site, contrast)
    assert patch.reach is not None
    reaches = [patch.reach * reach_of(sentence, frozenset([word]), prefix) for word in range(len(sentence.words))]
    requests = [contrast.request, Request(contrast.donor or contrast.source)]
    # These words need room for their donor's pieces, which the engine makes where it fills in the patch itself.
    longer = contrast.longer_words if site in patcher.info.stream else set()
    for layer in torch.eye(layers, dtype=torch.bool):
        at = patcher.at(site, layer[:, None].expand(layers, width))
        requests += [
            patched(contrast, replace(at, is_whole_layer=True), Patch(1.0, frozenset([word]), donor=patch.donor))
            if word in longer
            else patched(contrast, at, replace(patch, reach=reach))
            for word, reach in enumerate(reaches)
        ]
    found = patcher.totals(contrast, requests, patcher.margins)
    spell = patcher.forcing.dictionary
    return PatchMap(
        site,
        list(sentence.words),
        np.array(found[2:]).reshape(layers, -1),
        found[0],
        found[1] if contrast.donor else None,
        [
            (spell[own], spell[rival])
            for own, rival in zip(contrast.tokens[contrast.places], contrast.rivals, strict=True)
        ],
        " ".join(contrast.source.words),
        " ".join(contrast.donor.words) if contrast.donor else None,
        contrast.plain,
        contrast.wanted,
    )
