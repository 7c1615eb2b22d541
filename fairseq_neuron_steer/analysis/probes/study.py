"""One model probed for one label: accuracy, its baselines, and which neurons carry it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from fairseq_neuron_steer.analysis.probes.controls import control_labels, majority_baselines
from fairseq_neuron_steer.analysis.probes.corpus import Corpus
from fairseq_neuron_steer.analysis.probes.features import Scaling, gather
from fairseq_neuron_steer.analysis.probes.probe import Probe, class_means, mean_separation, neurons_needed
from fairseq_neuron_steer.analysis.probes.solver import SolverSettings
from fairseq_neuron_steer.analysis.words import WordSource
from fairseq_neuron_steer.edits.model_info import neuron_name
from fairseq_neuron_steer.edits.ranking import Amount, Ranking
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.progress import progress

AMOUNTS = ("1%", "5%", "10%", "20%")
MOST_CLASSES = 500
_NEURONS_LISTED = 10
_ENDS = ("top", "bottom")


def check_classes(train: Corpus, test: Corpus) -> None:
    """Refuse labels that cannot give a meaningful probe, before anything is encoded."""
    classes = set(train.labels)
    if len(classes) < 2:
        raise UserError(
            f"{train.name} has only one label, so there is nothing to tell apart; "
            "add other labels, or --keep-unlabelled to set its words against the rest"
        )
    if len(classes) > MOST_CLASSES:
        raise UserError(
            f"{train.name} has {len(classes):,} labels, over the limit of {MOST_CLASSES}; "
            "add --commonest 100 to probe only the words that have the commonest"
        )
    if classes.isdisjoint(test.labels):
        raise UserError(f"{test.name} shares no label with {train.name}; give two files of one tag set")


class ProbeStudy:
    """Trains the probe on all neurons at once; everything else is measured when asked for."""

    def __init__(
        self,
        train: Corpus,
        test: Corpus,
        train_source: WordSource,
        test_source: WordSource,
        settings: SolverSettings | None = None,
    ) -> None:
        check_classes(train, test)
        self.train, self.test, self.source, self.settings = train, test, train_source, settings or SolverSettings()
        self._check_source(test_source)
        self.classes = sorted(set(train.labels))
        self._train_labels, self._test_labels = self._numbered(train), self._numbered(test)
        features = gather(train_source, train)
        self.scaling = Scaling.of(features)
        self._train, self._test = self.scaling.apply(features), self.scaling.apply(gather(test_source, test))
        self.probe = Probe.train(self._train, self._train_labels, self.settings)

    @cached_property
    def predictions(self) -> list[str]:
        """For each of the test corpus's examples."""
        return [self.classes[number] for number in self._predicted]

    @cached_property
    def ranking(self) -> Ranking:
        return self._ranked(self.probe.importance, mean_separation(self._means), "probe")

    @cached_property
    def class_rankings(self) -> dict[str, Ranking]:
        scores = zip(self.classes, self.probe.class_importance, np.abs(self._means).sum(axis=1), strict=True)
        return {name: self._ranked(own, ties, f"probe: {name}") for name, own, ties in scores}

    @cached_property
    def probe_free_ranking(self) -> Ranking:
        scores = mean_separation(self._means)
        return self._ranked(scores, scores, "class means")

    def accuracy_on(self, corpus: Corpus, source: WordSource) -> float:
        """The trained probe on other text, such as a misspelt copy of the test corpus."""
        self._check_source(source)
        return self.probe.accuracy(self.scaling.apply(gather(source, corpus)), self._numbered(corpus))

    def masked_accuracy(self, amount: Amount | str, end: str = "top") -> float:
        return self.probe.masked(self.ranking.select(amount, end)).accuracy(self._test, self._test_labels)

    def retrained_accuracy(self, neurons: np.ndarray | slice, control: bool = False) -> float:
        """A new probe on only these neuron ids, for the real labels or the control task's."""
        train_labels, test_labels = self._control if control else (self._train_labels, self._test_labels)
        probe = Probe.train(self._train.only(neurons), train_labels, self.settings)
        return probe.accuracy(self._test.only(neurons), test_labels)

    def results(self, amounts: Sequence[Amount | str] = AMOUNTS, quick: bool = False) -> dict[str, Any]:
        """What results.json holds. `quick` leaves out everything that needs another probe trained."""
        accuracy = float(np.mean(self._predicted == self._test_labels))
        results: dict[str, Any] = {"model": self.source.name, "accuracy": accuracy}
        results |= {f"{end}20_accuracy": self.masked_accuracy("20%", end) for end in _ENDS}
        results |= {f"{name}_accuracy": value for name, value in majority_baselines(self.train, self.test).items()}
        if not quick:
            control = self.retrained_accuracy(slice(None), control=True)
            results |= {"control_accuracy": control, "selectivity": accuracy - control}
        results |= {"train_examples": len(self._train_labels), "test_examples": len(self._test_labels)}
        results["test_examples_of_unseen_labels"] = int((self._test_labels < 0).sum())
        results |= {"site": self.source.site, "subword": self.source.subword, "solver": asdict(self.settings)}
        if not quick:
            layers = progress(range(self.source.shape[0]), "probing layers", unit="layer")
            results["layers"] = [self._layer(layer) for layer in layers]
        results["subsets"] = [self._subset(amount, quick) for amount in progress(amounts, "subsets", unit="subset")]
        return results | {"classes": self._by_class()}

    def _layer(self, layer: int) -> dict[str, Any]:
        width = self.source.shape[1]
        neurons = slice(layer * width, (layer + 1) * width)
        accuracy, control = self.retrained_accuracy(neurons), self.retrained_accuracy(neurons, control=True)
        result = {"layer": layer, "accuracy": accuracy, "control_accuracy": control, "selectivity": accuracy - control}
        return result | {"top20_neurons": int(self.ranking.select("20%")[layer].sum())}

    def _subset(self, amount: Amount | str, quick: bool) -> dict[str, Any]:
        result: dict[str, Any] = {"amount": str(amount), "neurons": int(self.ranking.select(amount).sum())}
        for end in _ENDS:
            result[f"{end}_masked"] = self.masked_accuracy(amount, end)
            if not quick:
                result[f"{end}_retrained"] = self.retrained_accuracy(np.flatnonzero(self.ranking.select(amount, end)))
        return result

    def _by_class(self) -> dict[str, Any]:
        orders = np.stack([ranking.order for ranking in self.class_rankings.values()])
        needed = neurons_needed(self.probe, orders, self._test, self._test_labels)
        results = {}
        for number, name in enumerate(self.classes):
            is_true, is_predicted = self._test_labels == number, self._predicted == number
            hits, support = int((is_true & is_predicted).sum()), int(is_true.sum())
            results[name] = {
                "train_examples": int((self._train_labels == number).sum()),
                "test_examples": support,
                "f1": 2 * hits / (support + int(is_predicted.sum())) if support else None,
                # A class that the probe never finds has no neurons to count.
                "neurons_needed": needed[number] if hits else None,
                "top_neurons": [self._neuron(number, neuron) for neuron in orders[number, :_NEURONS_LISTED]],
            }
        return results

    def _neuron(self, label: int, neuron: int) -> dict[str, Any]:
        """Its means are in the model's own units, for --set-neurons; of a pair, they are the second word's."""
        counts, means = np.bincount(self._train_labels), self._means[:, -1, neuron]
        elsewhere = np.average(np.delete(means, label), weights=np.delete(counts, label))
        centre, scale = float(self.scaling.mean[neuron]), float(self.scaling.scale[neuron]) or 1.0
        return {
            "neuron": neuron_name(neuron, self.source.shape, self.source.site),
            "mean": centre + means[label] / scale,
            "mean_elsewhere": centre + elsewhere / scale,
        }

    @cached_property
    def _predicted(self) -> np.ndarray:
        return self.probe.predict(self._test)

    @cached_property
    def _means(self) -> np.ndarray:
        return class_means(self._train, self._train_labels)

    @cached_property
    def _control(self) -> tuple[np.ndarray, np.ndarray]:
        return control_labels(self.train, self.test, self.settings.seed)

    def _ranked(self, scores: np.ndarray, ties: np.ndarray, method: str) -> Ranking:
        """`ties` orders the many neurons whose weights the penalty has made 0."""
        order, source = np.lexsort((-ties, -scores)), self.source
        return Ranking(order, source.shape, source.site, source.fingerprint, method, scores[order].astype(np.float64))

    def _numbered(self, corpus: Corpus) -> np.ndarray:
        """A label that training never saw is -1, and so always counts as an error."""
        number_of = {name: number for number, name in enumerate(self.classes)}
        return np.array([number_of.get(label, -1) for label in corpus.labels])

    def _check_source(self, other: WordSource) -> None:
        own = self.source
        is_alike = (tuple(own.shape), own.site) == (tuple(other.shape), other.site)
        is_known = own.fingerprint and other.fingerprint
        if not is_alike or (is_known and (own.fingerprint, own.subword) != (other.fingerprint, other.subword)):
            raise UserError(
                f"{own.name} and {other.name} differ in model, site or sub-word; record both with the same settings"
            )
