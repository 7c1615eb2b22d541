"""A German translation's address, with what its source says of it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.case import YOU, Case
from fairseq_neuron_steer.language.checks.german_conjugation import du_form
from fairseq_neuron_steer.language.checks.german_forms import are_related
from fairseq_neuron_steer.language.detectors import german_address

if TYPE_CHECKING:
    from spacy.tokens import Doc

OTHERS = re.compile(r"\b(she|her|hers|they|them|their|it|its|these|those)\b", re.IGNORECASE)


def forms(case: Case, doc: Doc) -> set[str]:
    if not case.text:
        return german_address.forms(doc)
    if YOU.search(case.text):
        return german_address.forms(doc, None if OTHERS.search(case.text) else True)
    is_polite = not OTHERS.search(case.text) and "Sie" in german_address.forms(case.plain, False)
    return german_address.forms(doc, False) if is_polite or any(map(german_address.is_command, case.plain)) else set()


def is_readdressed(plain: str, edited: str, text: str) -> bool:
    """A change of address alone inflects no word but the verbs of the second person."""
    if edited.endswith(plain) or plain.endswith(edited):
        return are_related(plain, edited)
    is_command = f"{plain} sie" in text.lower() and edited.removesuffix("e") == du_form(plain, True).removesuffix("e")
    return is_command or edited == du_form(plain) or plain in (du_form(edited), du_form(edited, True))
