"""Attribute rates, BLEU and chrF of a system's output, alone or against a baseline."""

from fairseq_neuron_steer.language.scoring.report import Comparison, Difference, Report
from fairseq_neuron_steer.language.scoring.scorer import Scorer, score

__all__ = ["Comparison", "Difference", "Report", "Scorer", "score"]
