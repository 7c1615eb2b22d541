"""Correlation studies, probes and the rankings they yield."""

from fairseq_neuron_steer.analysis.correlation import (
    Correlation,
    CorrelationSettings,
    CorrelationStudy,
    ranking_overlap,
)
from fairseq_neuron_steer.analysis.maxcorr import max_correlation
from fairseq_neuron_steer.analysis.probes.corpus import read_corpus
from fairseq_neuron_steer.analysis.probes.features import encoded
from fairseq_neuron_steer.analysis.probes.solver import SolverSettings
from fairseq_neuron_steer.analysis.probes.study import ProbeStudy
from fairseq_neuron_steer.analysis.words import WordSource

__all__ = [
    "Correlation",
    "CorrelationSettings",
    "CorrelationStudy",
    "ProbeStudy",
    "SolverSettings",
    "WordSource",
    "encoded",
    "max_correlation",
    "ranking_overlap",
    "read_corpus",
]
