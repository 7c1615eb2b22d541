"""Correlation studies, probes and the rankings they yield."""
