"""The probe against NeuroX's on the same standardised arrays, trained on EWT dev and tested on EWT test."""

from __future__ import annotations

import contextlib
import io
import resource
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import Row, in_own_process

from fairseq_neuron_steer.analysis.probes.corpus import Corpus, read_corpus
from fairseq_neuron_steer.analysis.probes.features import Features, Scaling, gather
from fairseq_neuron_steer.analysis.probes.probe import Probe
from fairseq_neuron_steer.analysis.probes.solver import SolverSettings
from fairseq_neuron_steer.analysis.probes.study import ProbeStudy
from fairseq_neuron_steer.analysis.words import WordSource
from fairseq_neuron_steer.records.activations import Activations

# A trainer gives the probe, and a function that ranks its neurons, which is not timed.
Trainer = Callable[[Features, np.ndarray], tuple[Probe, Callable[[], np.ndarray]]]
COPIES = 10


def record(model: str, corpus: Corpus, path: Path) -> None:
    from fairseq_neuron_steer import Translator

    Translator.load(model).record(map(" ".join, corpus.sentences), path)


def recorded(args: Namespace, work: Path, subset: str) -> tuple[Corpus, WordSource]:
    corpus, path = read_corpus(args.data / "ud" / f"en_ewt-ud-{subset}.conllu", "upos"), work / f"{subset}.hdf5"
    if not path.exists():
        # Here the model would count towards the probe's memory.
        in_own_process(record, args.model, corpus, path)
    return corpus, WordSource.from_file(Activations.open(path))


def ours(settings: SolverSettings) -> Trainer:
    def train(features: Features, labels: np.ndarray) -> tuple[Probe, Callable[[], np.ndarray]]:
        probe = Probe.train(features, labels, settings)
        return probe, lambda: np.argsort(-probe.importance)

    return train


def neurox(penalty: float) -> Trainer:
    import torch
    from neurox.interpretation import linear_probe

    # The first optimiser that torch makes imports much more, which is no part of training.
    torch.optim.Adam([torch.zeros(1, requires_grad=True)]).step()

    def train(features: Features, labels: np.ndarray) -> tuple[Probe, Callable[[], np.ndarray]]:
        torch.manual_seed(0)
        model = linear_probe.train_logistic_regression_probe(features.values, labels, penalty, penalty)
        probe = Probe(model.linear.weight.detach().numpy()[:, None], model.linear.bias.detach().numpy())
        classes = {str(number): number for number in range(len(probe.bias))}
        return probe, lambda: np.array(linear_probe.get_neuron_ordering(model, classes)[0])

    return train


def rows(args: Namespace, work: Path) -> Iterator[Row]:
    (train, train_source), (test, test_source) = (recorded(args, work, subset) for subset in ("dev", "test"))
    features = [gather(train_source, train), gather(test_source, test)]
    scaling, classes = Scaling.of(features[0]), sorted(set(train.labels))
    train_features, test_features = map(scaling.apply, features)
    train_labels, test_labels = (np.searchsorted(classes, corpus.labels) for corpus in (train, test))
    trainers = {
        "NeuroX, no penalty (its default)": neurox(0),
        "NeuroX, both penalties 0.00001": neurox(1e-5),
        "NeuroX, both penalties 0.001": neurox(1e-3),
        "`probe`": ours(SolverSettings()),
        "`probe --steps 300`": ours(SolverSettings(steps=300)),
    }
    for name, trainer in trainers.items():
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            start = time.perf_counter()
            probe, ranked = trainer(train_features, train_labels)
            seconds, order = time.perf_counter() - start, ranked()
        neurons, fifth = np.arange(train_source.size), round(train_source.size / 5)
        kept = [np.isin(neurons, part) for part in (neurons, order[:fifth], order[-fifth:])]
        scores = [f"{probe.masked(mask).accuracy(test_features, test_labels):.1%}" for mask in kept]
        times = ("", f"{seconds:.1f} s") if name.startswith("NeuroX") else (f"{seconds:.1f} s", "")
        yield name, *times, "accuracy {}, top 20% {}, bottom 20% {}".format(*scores)


def at_scale(args: Namespace, work: Path) -> Iterator[Row]:
    """Copies of the training set teach nothing new, but cost what new text would."""
    (train, source), (test, test_source) = (recorded(args, work, subset) for subset in ("dev", "test"))
    examples = [
        replace(example, sentence=example.sentence + copy * len(train.sentences))
        for copy in range(COPIES)
        for example in train.examples
    ]
    large = Corpus(train.name, train.sentences * COPIES, train.lines * COPIES, examples)
    sentences = (sentence for _ in range(COPIES) for sentence in recorded(args, work, "dev")[1].sentences)
    start = time.perf_counter()
    results = ProbeStudy(large, test, replace(source, sentences=sentences), test_source).results(quick=True)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    title = f"a `--quick` study of {len(examples):,} words"
    yield title, f"{seconds:.0f} s, {peak:.1f} GiB", "", f"accuracy {results['accuracy']:.1%}"
