"""Attribute detectors, scoring and the paraphrase engine."""
