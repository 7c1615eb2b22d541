"""A French translation's address, with what its source says of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.case import Case
from fairseq_neuron_steer.language.checks.french_forms import are_related
from fairseq_neuron_steer.language.detectors import french_address

if TYPE_CHECKING:
    from spacy.tokens import Doc


def forms(_: Case, doc: Doc) -> set[str]:
    return french_address.forms(doc)


def readdressed(case: Case, text: str, attempt: str, is_formal: bool) -> str | None:
    return None


def is_readdressed(plain: str, edited: str, _: str) -> bool:
    """A change of address alone inflects the verbs of the second person, and may change what agrees in number."""
    is_verb = plain.endswith(("ez", "tes")) != edited.endswith(("ez", "tes"))
    return are_related(plain, edited) and (is_verb or plain.rstrip("se'") == edited.rstrip("se'"))
