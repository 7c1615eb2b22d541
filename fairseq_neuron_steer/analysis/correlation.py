"""Sentence-level correlation of neurons across paraphrases, models and controls (Patel et al., section 4)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fairseq_neuron_steer.analysis.pearson import FEWEST_SAMPLES, correlation_map, held_out_match, neuron_correlation
from fairseq_neuron_steer.analysis.texts import Text
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.progress import progress
from fairseq_neuron_steer.text.sentences import Sentence

if TYPE_CHECKING:
    from fairseq_neuron_steer.translator import Lines, Translator

# What each kind compares the sentences with.
KINDS = {
    "para": "their paraphrases",
    "model": "the same sentences in another model",
    "pos": "random tokens of the same length",
    "token": "the same tokens without positions",
    "structure": "other sentences of the same form",
    "nothing": "random tokens without positions",
    "unpaired": "paraphrases of other sentences",
}
CHOICES = {
    "pooling": ("mean", "min", "max"),
    "subword": ("last", "first", "mean", "all"),
    "measure": ("pearson", "spearman"),
}
STRONG = 0.5


@dataclass(frozen=True)
class CorrelationSettings:
    site: str = DEFAULT_SITE
    pooling: str = "mean"
    subword: str = "last"
    measure: str = "pearson"
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise UserError(f"'{getattr(self, name)}' is no {name}; choose from {', '.join(choices)}")


@dataclass(frozen=True, eq=False)
class Correlation:
    """Two conditions, each [sentences, layers, width], whose rows correspond."""

    kind: str
    first: np.ndarray
    second: np.ndarray
    settings: CorrelationSettings
    fingerprint: str | None = None

    @cached_property
    def diagonal(self) -> np.ndarray | None:
        """Each neuron with itself, [layers, width]. None between models of different shapes."""
        return neuron_correlation(*self._measured) if self.first.shape == self.second.shape else None

    @property
    def layer_pairs(self) -> list[tuple[int, int]]:
        """Each layer with the second condition's layer at the same relative depth."""
        layers, others = self.first.shape[1], self.second.shape[1]
        return [(layer, ((layer + 1) * others - 1) // layers) for layer in range(layers)]

    def map(self, layer: int, other_layer: int | None = None) -> np.ndarray:
        """One layer's neurons against those of `other_layer`, or of every layer: [width, neurons]."""
        first, second = self._measured
        columns = second.reshape(len(second), -1) if other_layer is None else second[:, other_layer]
        return correlation_map(first[:, layer], columns)

    @cached_property
    def best(self) -> np.ndarray:
        """Each neuron's highest |r| within each layer of the second condition: [layers, width, other layers]."""
        _, layers, width = self.first.shape
        return np.stack(
            [np.abs(self.map(layer)).reshape(width, *self.second.shape[1:]).max(axis=2) for layer in range(layers)]
        )

    @cached_property
    def held_out(self) -> np.ndarray | None:
        """Each neuron's best match with chance taken out, [layers, width]. None on too few sentences to halve."""
        first, second = self._measured
        if len(first) < 2 * FEWEST_SAMPLES:
            return None
        halves = [(first[half::2], second.reshape(len(second), -1)[half::2]) for half in range(2)]
        maps = ([correlation_map(own[:, layer], others) for own, others in halves] for layer in range(first.shape[1]))
        return np.stack([held_out_match(*each) for each in maps])

    @cached_property
    def ranking(self) -> Ranking:
        """By the diagonal. Two models do not number their neurons alike, so there it is by the best match."""
        scores = self.best.max(axis=2) if self.kind == "model" or self.diagonal is None else self.diagonal
        return Ranking.from_scores(scores, self.settings.site, self.fingerprint, f"{self.kind}corr")

    def summary(self) -> dict[str, Any]:
        best, diagonal = self.best.max(axis=2), self.diagonal
        summary = {"kind": self.kind, "compared_with": KINDS[self.kind], "sentences": len(self.first)}
        summary |= asdict(self.settings) | describe_matches(best, self.held_out)
        return summary | {"diagonal": None if diagonal is None else describe(diagonal)}

    @cached_property
    def _measured(self) -> tuple[np.ndarray, np.ndarray]:
        if self.settings.measure == "pearson":
            return self.first, self.second
        from scipy.stats import rankdata

        return rankdata(self.first, axis=0), rankdata(self.second, axis=0)


def describe(values: np.ndarray) -> dict[str, Any]:
    """Statistics of one correlation for each neuron, [layers, width]."""
    return {
        "mean": float(values.mean()),
        "min": float(values.min()),
        "max": float(values.max()),
        "strong_share": float((np.abs(values) > STRONG).mean()),
        "mean_by_layer": values.mean(axis=1).tolist(),
    }


def describe_matches(best: np.ndarray, held_out: np.ndarray | None) -> dict[str, Any]:
    return {"best_match": describe(best), "held_out_match": None if held_out is None else describe(held_out)}


class CorrelationStudy:
    """Every kind of correlation on one set of sentences, each condition encoded once."""

    def __init__(
        self,
        model: Translator,
        sentences: Lines,
        paraphrases: Lines | None = None,
        other_model: Translator | None = None,
        settings: CorrelationSettings | None = None,
    ) -> None:
        self.model, self.other_model, self.settings = model, other_model, settings or CorrelationSettings()
        self.sentences = list(model.sentences(sentences, "the sentences"))
        self.paraphrases = None if paraphrases is None else list(model.sentences(paraphrases, "the paraphrases"))
        for each in filter(None, (model, other_model)):
            each.info.shape(self.settings.site)
        if self.paraphrases is None:
            self.sentences = [sentence for sentence in self.sentences if sentence.ids]
        elif len(self.paraphrases) != len(self.sentences):
            raise UserError(f"{len(self.sentences)} sentences have {len(self.paraphrases)} paraphrases; give one each")
        for sentence in self.sentences + (self.paraphrases or []):
            if not sentence.ids:
                raise UserError(f"{sentence.place}: one side of the pair is empty; fill it in or remove the pair")

    def check(self, kind: str) -> None:
        """Refuse a kind that this study cannot measure, before any work."""
        from fairseq_neuron_steer.modeling.sites import check_has_positions

        if kind not in KINDS:
            raise UserError(f"'{kind}' is not a kind of correlation; choose from {', '.join(KINDS)}")
        if kind in ("para", "unpaired") and self.paraphrases is None:
            raise UserError(f"--kind {kind} compares sentences with paraphrases; give both with --pairs")
        if kind == "model" and self.other_model is None:
            raise UserError("--kind model compares two models; add --other-model")
        if kind in ("token", "nothing"):
            check_has_positions(self.model.models[0].encoder)
        fewest = FEWEST_SAMPLES * (2 if kind == "unpaired" else 1)
        if len(self.sentences) < fewest:
            raise UserError(f"--kind {kind} needs at least {fewest} sentences, not {len(self.sentences)}; add more")

    def possible_kinds(self) -> list[str]:
        """The kinds that pass `check`; at least one, or it raises."""
        self.check("pos")
        possible = []
        for kind in KINDS:
            with suppress(UserError):
                self.check(kind)
                possible.append(kind)
        return possible

    def correlate(self, kind: str) -> Correlation:
        self.check(kind)
        if kind == "unpaired":
            return next(self.unpaired(1))
        return Correlation(kind, self._original, self._condition(kind), self.settings, self._fingerprint)

    def unpaired(self, splits: int) -> Iterator[Correlation]:
        """Appendix C.6: the sentences of a random half of the pairs, and the paraphrases of the other half."""
        self.check("unpaired")
        random, half = np.random.default_rng(self.settings.seed), len(self.sentences) // 2
        for _ in range(splits):
            order = random.permutation(len(self.sentences))
            first, second = self._original[order[:half]], self._paraphrased[order[-half:]]
            yield Correlation("unpaired", first, second, self.settings, self._fingerprint)

    def length_differences(self) -> dict[str, Any] | None:
        """How much longer a paraphrase is than its sentence."""
        if self.paraphrases is None:
            return None
        pairs = list(zip(self.sentences, self.paraphrases, strict=True))
        units = {
            "words": np.array([len(second.words) - len(first.words) for first, second in pairs]),
            "tokens": np.array([len(second.ids) - len(first.ids) for first, second in pairs]),
        }
        return {
            unit: {"mean": gaps.mean(), "std": gaps.std(), "mean_absolute": np.abs(gaps).mean()}
            for unit, gaps in units.items()
        }

    def _condition(self, kind: str) -> np.ndarray:
        if kind == "para":
            return self._paraphrased
        if kind == "model" and self.other_model is not None:
            text = Text(self.sentences[0].input_name, [(s.index + 1, " ".join(s.words)) for s in self.sentences])
            return self._pooled(self.other_model, list(text.sentences(self.other_model)))
        if kind == "structure":
            # One random cycle, so that no sentence meets itself.
            cycle = np.random.default_rng(self.settings.seed).permutation(len(self.sentences))
            return self._original[np.roll(cycle, 1)[np.argsort(cycle)]]
        sentences = self.sentences if kind == "token" else self._random_tokens()
        return self._pooled(self.model, sentences, with_positions=kind == "pos")

    @cached_property
    def _fingerprint(self) -> str | None:
        return self.model.info.fingerprint_at(self.settings.site)

    @cached_property
    def _original(self) -> np.ndarray:
        return self._pooled(self.model, self.sentences)

    @cached_property
    def _paraphrased(self) -> np.ndarray:
        return self._pooled(self.model, self.paraphrases or [])

    def _random_tokens(self) -> list[Sentence]:
        """Words keep their spans, so the same positions are pooled as in the original."""
        dictionary, sources = self.model.src_dict, self.model.engine.sources
        reserved = sources.controls | {dictionary.unk()}
        text = [i for i, s in enumerate(dictionary.symbols) if i not in reserved and not s.startswith("madeupword")]
        random, choices = np.random.default_rng(self.settings.seed), np.array(text)
        return [
            sources.with_ids(sentence, random.choice(choices, len(sentence.ids)).tolist())
            for sentence in self.sentences
        ]

    def _pooled(self, model: Translator, sentences: Sequence[Sentence], with_positions: bool = True) -> np.ndarray:
        site, subword, pool = self.settings.site, self.settings.subword, getattr(np, self.settings.pooling)
        unit = ("token", "last") if subword == "all" else ("word", subword)
        pooled = np.empty((len(sentences), *model.info.shape(site)), np.float32)
        for row, values in enumerate(
            progress(model.activations(sentences, site, *unit, with_positions), "encoding", len(pooled))
        ):
            pooled[row] = pool(values, axis=1)
        return pooled


def ranking_overlap(ranking: Ranking, others: Mapping[str, Ranking]) -> dict[str, list[float]]:
    """Figure 5: the share of the top x of `ranking` that is in the top x of each other ranking, of any and of all."""
    percents = range(1, 101)
    overlap: dict[str, list[float]] = {"top_percent": list(percents)}
    for percent in percents:
        top = ranking.select(f"{percent}%")
        shared = {name: other.select(f"{percent}%")[top] for name, other in others.items()}
        if len(shared) > 1:
            each = list(shared.values())
            shared |= {" or ".join(others): np.any(each, axis=0), " and ".join(others): np.all(each, axis=0)}
        for name, found in shared.items():
            overlap.setdefault(name, []).append(float(found.mean()))
    return overlap
