"""Minimal pairs from English text: the same sentence with one thing changed."""

from fairseq_neuron_steer.language.paraphrase.engine import TARGETS, Paraphrase, paraphrase
from fairseq_neuron_steer.language.paraphrase.files import Summary, paraphrase_file

__all__ = ["TARGETS", "Paraphrase", "Summary", "paraphrase", "paraphrase_file"]
