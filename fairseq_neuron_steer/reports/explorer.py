"""The neuron explorer: one page that holds its data, and needs no server."""

from __future__ import annotations

import base64
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_neuron_steer.analysis.profiles import LEVELS, Profile, Profiles
from fairseq_neuron_steer.edits.model_info import ModelInfo
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.records.activations import Activations
from fairseq_neuron_steer.reports.neuron_views import BY_SPREAD, bare, site_view, strongest, z_scores
from fairseq_neuron_steer.reports.pages import write_page

# Each value is one byte. A text of up to the first many is held whole, in about 20 MB; of a larger one, the second.
_ALL_VALUES, _BEST_VALUES = 15_000_000, 6_000_000
_NEURONS_AT_ONCE = 256


def write_explorer(
    run: Activations,
    path: PathLike,
    rankings: Mapping[str, Ranking] | None = None,
    neurons: Iterable[int] = (),
    limit: int | None = None,
) -> Profiles:
    """Every neuron can be picked. The ids in `neurons`, then the best of each ranking while there is room, are coloured
    on every sentence; the others where they are highest and lowest, and on the words that they respond to.
    """
    for name, ranking in (rankings or {}).items():
        model_of(run).check(name, ranking.site, ranking.shape, ranking.fingerprint)
    profiles = Profiles(_BareWords(run) if run.unit == "word" else run, limit)
    orders = {name: ranking.order for name, ranking in (rankings or {}).items()}
    if chosen := list(neurons):
        orders = {"chosen neurons": np.array(chosen)} | orders
    orders = orders or {BY_SPREAD: profiles.widest()}
    whole, words = {*chosen, *_best_that_fit(profiles, orders.values())}, _Words(profiles)
    corpus = {
        "site": site_view(run.site, run.shape),
        "levels": LEVELS,
        "sentences": list(map(run.words, profiles.lines)) if run.unit == "word" else profiles.sentences,
        "lines": profiles.lines,
        "vocabulary": words.vocabulary,
        "numbers": words.numbers.tolist(),
        "responders": words.responders.tolist(),
        "responses": words.responses.round(1).tolist(),
        "rankings": [{"name": name, "order": order.tolist()} for name, order in orders.items()],
    }
    packed = (words.packed(neuron, neuron in whole) for neuron in range(len(profiles.spread)))
    write_page(
        "explorer.html", path, name=Path(run.path).name, run=run, profiles=profiles, corpus=corpus, neurons=packed
    )
    return profiles


def model_of(run: Activations) -> ModelInfo:
    return ModelInfo(run.fingerprint, {run.site: run.shape}, name=f"the model of {run.path}")


def _best_that_fit(profiles: Profiles, orders: Iterable[np.ndarray]) -> Sequence[int]:
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*(order.tolist() for order in orders)))
    best = [neuron for neuron in dict.fromkeys([*in_turn, *profiles.widest().tolist()]) if neuron is not None]
    return best if len(best) * profiles.words <= _ALL_VALUES else best[: max(1, _BEST_VALUES // profiles.words)]


class _BareWords(Activations):
    """The same run, in which "Jones," is the word "Jones"."""

    def __init__(self, run: Activations) -> None:
        super().__init__(run.path)
        self._run, self.shape = run, run.shape

    def __len__(self) -> int:
        return len(self._run)

    def _words(self, index: int) -> list[str]:
        return list(map(bare, self._run.words(index)))

    def _values(self, index: int) -> np.ndarray:
        return self._run[index]


class _Words:
    """Every distinct word, with the neurons whose mean on it is furthest from their own, and by how many spreads."""

    def __init__(self, profiles: Profiles) -> None:
        self._profiles = profiles
        self._neurons = [profiles.profile(neuron, whole=True) for neuron in range(len(profiles.spread))]
        text = [word for sentence in profiles.sentences for word in sentence]
        self.vocabulary = Counter(text).most_common()
        self._number_of = {word: number for number, (word, _) in enumerate(self.vocabulary)}
        self.numbers = np.array([self._number_of[word] for word in text])
        self._seen = np.bincount(self.numbers)
        self._sentence_of = np.repeat(np.arange(len(profiles.sentences)), list(map(len, profiles.sentences)))
        self.responders, self.responses = np.zeros((len(self._seen), 0), int), np.zeros((len(self._seen), 0))
        for start in range(0, len(self._neurons), _NEURONS_AT_ONCE):
            ids = np.arange(start, min(start + _NEURONS_AT_ONCE, len(self._neurons)))
            z = np.column_stack([self.responses, *(self._response(self._neurons[id]) for id in ids)])
            known, best = np.hstack([self.responders, np.tile(ids, (len(z), 1))]), strongest(z)
            self.responders, self.responses = np.take_along_axis(known, best, 1), np.take_along_axis(z, best, 1)

    def _response(self, neuron: Profile) -> np.ndarray:
        levels = np.bincount(self.numbers, neuron.levels) / self._seen
        means = neuron.low + (neuron.high - neuron.low) * levels / (LEVELS - 1)
        return z_scores(means, np.array(neuron.mean), np.array(neuron.spread))

    def packed(self, id: int, whole: bool) -> dict[str, Any]:
        """`levels` are those of the whole text, or else of `sentences` and of `words` wherever they stand."""
        neuron, vocabulary = self._neurons[id], self._profiles.vocabulary
        highest, lowest = (
            [(self._number_of[vocabulary[word][0]], _short(mean)) for word, mean in end]
            for end in (neuron.highest_words, neuron.lowest_words)
        )
        levels, part = neuron.levels, {}
        if not whole:
            sentences = self._profiles.profile(id, whole=False).sentences or []
            words = np.union1d([word for word, _ in highest + lowest], (self.responders == id).nonzero()[0])
            levels = levels[np.isin(self._sentence_of, sentences) | np.isin(self.numbers, words)]
            part = {"sentences": sentences, "words": words.tolist()}
        return part | {
            "stats": list(map(_short, (neuron.low, neuron.high, neuron.mean, neuron.spread))),
            "histogram": neuron.histogram,
            "highest": highest,
            "lowest": lowest,
            "levels": base64.b64encode(levels.tobytes()).decode(),
        }


def _short(value: float) -> float:
    return float(f"{value:.5g}")
