"""Rules over spaCy's parse that tell a line's voice, address, tense, and its subject's gender and number."""

from fairseq_neuron_steer.language.detectors.attributes import Attribute, Label, find_attributes, known_attributes
from fairseq_neuron_steer.language.detectors.detector import Detector, detect

__all__ = ["Attribute", "Detector", "Label", "detect", "find_attributes", "known_attributes"]
