"""Which neurons, heads, layers and words make the translations of two sentences differ, over a table of pairs."""

from __future__ import annotations

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fairseq_neuron_steer.analysis.examples import examples_of, held_back
from fairseq_neuron_steer.analysis.tracing.confirmation import Point, curves
from fairseq_neuron_steer.analysis.tracing.contrasts import Contrast, contrasts_of
from fairseq_neuron_steer.analysis.tracing.maps import PatchMap, map_of
from fairseq_neuron_steer.analysis.tracing.patches import Patcher
from fairseq_neuron_steer.analysis.tracing.totals import Totals
from fairseq_neuron_steer.edits.model_info import DECODER_SITES, DEFAULT_SITE, neuron_name
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.engine.gradients import Trainers
from fairseq_neuron_steer.files.drawn import Drawn
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.pairs import Pair

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Translator

ATTRIBUTION = "attribution"
_POINTS = 4
_HELD_SHARE, _MOST_HELD = 0.2, 40
# Heads are few, so fewer pairs and points rank them.
_PAIRS_FOR_HEADS, _POINTS_FOR_HEADS = 32, 2
_LISTED = 30
_WORDS_OF_A_SHORT_PAIR = 12


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Drawn):
    """`gains` [layers, width], `heads` [layers, heads] and `words` are attributed gains in the margin, in nats.

    The `rankings` come from `ranked` of the `pairs`, and their `curves` from those in `tested`, which are other ones
    if `is_held_back`. At a site of heads, a ranking keeps each head's neurons together and a curve counts heads.
    """

    site: str
    rankings: Mapping[str, Ranking]
    curves: Mapping[str, Sequence[Point]]
    gains: np.ndarray
    heads: Mapping[str, np.ndarray]
    words: Mapping[str, float]
    maps: Sequence[PatchMap]
    pairs: int
    ranked: int
    tested: Sequence[Contrast]
    is_held_back: bool
    # How many ranked pairs have a donor with pieces that the source has no neurons for.
    longer_donors: int = 0

    @property
    def ranking(self) -> Ranking:
        return self.rankings[ATTRIBUTION]

    @property
    def unit(self) -> str:
        return "heads" if self.site in self.heads else "neurons"

    def top_heads(self, site: str) -> list[tuple[str, float]]:
        """Best first, by their names in the NEURONS syntax."""
        found = ((f"{site}/{layer}:h{head}", float(gain)) for (layer, head), gain in np.ndenumerate(self.heads[site]))
        return sorted(found, key=lambda each: -each[1])

    def results(self) -> dict[str, Any]:
        """What results.json holds."""
        best = np.argsort(-self.gains, axis=None, kind="stable")[:_LISTED]
        return {
            "site": self.site,
            "unit": self.unit,
            "pairs": self.pairs,
            "ranked_pairs": self.ranked,
            "tested_pairs": len(self.tested),
            "held_back": self.is_held_back,
            "longer_donors": self.longer_donors,
            "curves": {
                name: [{"count": each.count, "turned": each.turned, "exact": each.exact} for each in points]
                for name, points in self.curves.items()
            },
            "neurons": {neuron_name(n, self.ranking.shape, self.site): float(self.gains.flat[n]) for n in best},
            "heads": {site: dict(self.top_heads(site)) for site in self.heads},
            "layers": self.gains.sum(axis=1).tolist(),
            "words": dict(list(self.words.items())[:_LISTED]),
            "maps": [each.to_dict() for each in self.maps],
            "tested": [
                {
                    "line": each.source.index + 1,
                    "source": " ".join(each.source.words),
                    "plain": each.plain,
                    "wanted": each.wanted,
                    "patched": {str(point.count): point.translations[row] for point in self.curves[ATTRIBUTION]},
                }
                for row, each in enumerate(self.tested)
            ],
        }

    @property
    def about(self) -> str:
        same = self.pairs - self.ranked - len(self.tested) * self.is_held_back
        tested = f"{len(self.tested):,} held back" if self.is_held_back else "the same: too few to hold any back"
        ranked = f"Site {self.site}: ranked on {self.ranked:,} pair{'s' * (self.ranked > 1)}"
        return f"{ranked} and tested on {tested}." + f" {same:,} more are repeats or translated as wanted." * bool(same)

    def __repr__(self) -> str:
        counts = "".join(f"{point.count:>6}" for point in self.curves[ATTRIBUTION])
        rows = [f"{name:<24}" + "".join(f"{p.turned:6.0%}" for p in points) for name, points in self.curves.items()]
        heads = [name for name, _ in self.top_heads(self.site)[:5]] if self.unit == "heads" else []
        best = ",".join(heads) or self.ranking.top(min(5, self.gains.size))
        return "\n".join([self.about, f"{f'turned, by top {self.unit}':<24}{counts}", *rows, f"best: {best}"])


def trace(
    model: Translator,
    pairs: Iterable[Pair | tuple[Any, ...]],
    site: str | None = None,
    name: str = "the pairs",
    seed: int = 0,
    line: int | None = None,
) -> Trace:
    """A plain tuple is a source, its donor, and perhaps the wanted translation. With no donor, neurons are zeroed.

    The default `site` is `ffn`. The pair on `line` is mapped, or else a short one. Messages call the pairs `name`.
    """
    model, trainers = model.with_plan(model.plan), Trainers(model.engine)
    patcher, learner = Patcher(model), Patcher(model, trainers.forcing)
    site, info = patcher.site(site), patcher.info
    examples = examples_of(model, [pair if isinstance(pair, Pair) else Pair(*pair) for pair in pairs], name)
    if line is not None and all(example.source.index != line - 1 for example in examples):
        raise UserError(f"{name} has no pair on line {line}; name the line of one, counting from 1")
    contrasts = contrasts_of(model, patcher.forcing, examples)
    if not contrasts:
        raise UserError(f"{name}: every source is translated as wanted already; give pairs whose translations differ")
    shown = _shown(contrasts, name, line)
    ranked, held = held_back(random.Random(seed).sample(contrasts, len(contrasts)), _HELD_SHARE, _MOST_HELD)
    tested = held or ranked[:_MOST_HELD]
    totals = Totals(learner, trainers, site, ranked, _POINTS)
    heads = {}
    for each, count in info.heads.items():
        own = totals if each == site else Totals(learner, trainers, each, ranked[:_PAIRS_FOR_HEADS], _POINTS_FOR_HEADS)
        heads[each] = own.neurons.reshape(len(own.neurons), count, -1).sum(axis=2)
    size = info.shape(site)[1] // info.heads[site] if site in info.heads else 1
    chance = np.random.default_rng(seed).random(totals.neurons.shape)
    scores = {ATTRIBUTION: totals.neurons, "mean difference": totals.mean_differences, "random": chance}
    rankings = {
        method: Ranking.from_scores(_by_head(own, size), site, info.fingerprint_at(site), method)
        for method, own in scores.items()
    }
    stream = f"decoder-{DEFAULT_SITE}" if site in DECODER_SITES else DEFAULT_SITE
    return Trace(
        site,
        rankings,
        curves(patcher, site, rankings, tested, size),
        totals.neurons,
        heads,
        totals.words,
        [map_of(patcher, shown, each) for each in dict.fromkeys([stream, site])],
        len(examples),
        len(ranked),
        tested,
        bool(held),
        0 if site in DECODER_SITES else sum(bool(each.longer_words) for each in ranked),
    )


def _shown(contrasts: Sequence[Contrast], name: str, line: int | None) -> Contrast:
    if line is None:
        return min(contrasts, key=lambda each: max(len(each.source.words), _WORDS_OF_A_SHORT_PAIR))
    found = next((each for each in contrasts if each.source.index == line - 1), None)
    if found is None:
        raise UserError(f"{name}, line {line}: the source is translated as wanted already; map another pair")
    return found


def _by_head(scores: np.ndarray, size: int) -> np.ndarray:
    """Each neuron gets the sum over its head, so a stable sort keeps a head together."""
    return scores.reshape(len(scores), -1, size).sum(axis=2).repeat(size, axis=1)
