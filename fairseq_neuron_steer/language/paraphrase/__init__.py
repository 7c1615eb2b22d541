"""Minimal pairs from English text: the same sentence with one thing changed."""

from fairseq_neuron_steer.language.paraphrase.engine import TARGETS, Paraphrase, paraphrase

__all__ = ["TARGETS", "Paraphrase", "paraphrase"]
