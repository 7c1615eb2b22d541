"""Contrasts under patches: their donors' values, and the margins that the wanted tokens then have."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from fairseq_neuron_steer.analysis.tracing.contrasts import Contrast
from fairseq_neuron_steer.edits.interventions import Intervention
from fairseq_neuron_steer.edits.model_info import DECODER_SITES, DEFAULT_SITE, site_name
from fairseq_neuron_steer.edits.patching import Patch, aligned
from fairseq_neuron_steer.engine.cpu.support import is_supported
from fairseq_neuron_steer.engine.donors import every_token
from fairseq_neuron_steer.engine.requests import Request
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.text.batching import batches
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator

# Gives some numbers for each contrast under its request. Their sum is what is explained.
Objective = Callable[[Sequence[Contrast], Sequence[Request]], Sequence[Tensor]]
_TOKENS_WITHOUT_GRADIENT = 1536


class Patcher:
    """For one model, whose weights it reads as they are when it is made."""

    def __init__(self, model: Translator, forcing: TeacherForcing | None = None) -> None:
        self.model, self.info = model, model.info
        self.forcing = forcing or TeacherForcing(model.engine)
        self._is_plain = is_supported(model.engine.models[0])

    def site(self, name: str | None) -> str:
        """Checked against the model. The default is the feed-forward units, where there are any."""
        site = site_name(name or ("ffn" if "ffn" in self.info.shapes else DEFAULT_SITE))
        self.info.shape(site)
        return site

    def states(self, site: str, requests: Sequence[Request], targets: Sequence[Sentence]) -> list[Tensor]:
        """[tokens, layers, width] for each request, at every token. The decoder reads the `targets`."""
        record = every_token([site])
        if site in DECODER_SITES:
            asked = [
                replace(each, search=None, record=record, target=t) for each, t in zip(requests, targets, strict=True)
            ]
            recordings = self.forcing.recordings(asked, targets)
        else:
            results = self.model.engine.run(replace(each, search=None, record=record) for each in requests)
            recordings = [result.recording for result in results if result.recording]
        return [torch.from_numpy(recording.values[0][site]) for recording in recordings]

    def patches(self, site: str, contrasts: Sequence[Contrast]) -> list[Patch]:
        """Each contrast's donor values, at every layer and token."""
        layers = range(self.info.shape(site)[0])
        donors = [each.donor or each.source for each in contrasts]
        states = self.states(site, [Request(donor) for donor in donors], [each.target for each in contrasts])
        patches = []
        for contrast, donor, values in zip(contrasts, donors, states, strict=True):
            patch, values = Patch(1.0, donor=donor), values if contrast.donor else torch.zeros_like(values)
            if site in DECODER_SITES:
                patch = replace(patch, values=dict(enumerate(values.unbind(1))), reach=torch.ones(len(values), 1))
            else:
                patch = aligned(patch, contrast.source, values, layers)
                if patch.reach is not None and not contrast.donor:
                    # As --ablate-neurons does, zeros spare the task prefix.
                    patch.reach[: self.info.prefix] = 0
            patches.append(patch)
        return patches

    def words_at(self, site: str, contrast: Contrast) -> tuple[Sentence, int]:
        """The sentence whose words the site's rows belong to, and how many rows come before its tokens."""
        return (contrast.target, 0) if site in DECODER_SITES else (contrast.source, self.info.prefix)

    def at(self, site: str, neurons: Tensor | None = None) -> Intervention:
        """A patch of these neurons, or of all."""
        every = torch.ones(self.info.shape(site), dtype=torch.bool)
        return Intervention(0, site, every if neurons is None else neurons, 1.0, is_patch=True)

    def margins(self, contrasts: Sequence[Contrast], requests: Sequence[Request]) -> list[Tensor]:
        """For each contrast, at each of its places: the wanted token's log probability less its rival's."""
        targets = [each.tokens for each in contrasts]
        features = self.forcing.features(requests, targets).split(list(map(len, targets)))
        rows = torch.cat([own[each.places] for own, each in zip(features, contrasts, strict=True)])
        ids = torch.cat([torch.stack([each.tokens[each.places], each.rivals], dim=1) for each in contrasts])
        scores = self._scores(rows, ids.to(rows.device))
        return list((scores[:, 0] - scores[:, 1]).split([len(each.places) for each in contrasts]))

    @torch.no_grad()
    def totals(self, contrast: Contrast, requests: Sequence[Request], objective: Objective) -> list[float]:
        """One contrast's objective under each of many requests."""
        most, found = _TOKENS_WITHOUT_GRADIENT, []
        for rows in progress(list(batches([contrast.size] * len(requests), most, most)), "patching", unit="batch"):
            found += [each.sum().item() for each in objective([contrast] * len(rows), [requests[row] for row in rows])]
        return found

    def _scores(self, features: Tensor, ids: Tensor) -> Tensor:
        """The softmax's normaliser cancels in a margin, so two rows of a plain output layer are enough."""
        if not self._is_plain:
            return self.forcing.log_probabilities(features).gather(1, ids)
        layer = self.forcing.network.decoder.output_projection
        scores = (layer.weight[ids].float() * features[:, None].float()).sum(dim=2)
        return scores if layer.bias is None else scores + layer.bias[ids]


def patched(contrast: Contrast, intervention: Intervention, patch: Patch) -> Request:
    return replace(contrast.request, aims={**contrast.request.aims, intervention: patch})
