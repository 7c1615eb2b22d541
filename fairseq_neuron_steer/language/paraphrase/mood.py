"""A statement negated, or asked as a question."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.languages import languages
from fairseq_neuron_steer.language.paraphrase import syntax
from fairseq_neuron_steer.language.paraphrase.draft import Draft, Skip, capitalised, joined
from fairseq_neuron_steer.language.paraphrase.syntax import child, finite_verb
from fairseq_neuron_steer.language.paraphrase.words import full_form, mid_sentence, verb_lemma

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_DO = {"VBZ": "does", "VBP": "do", "VBD": "did"}
_STATEMENT = re.compile(r"""[^"“”:;]*\w\.?""")


def to_negative(doc: Doc) -> str:
    if languages()["en"].negation.search(doc.text):
        raise Skip("already negative")
    draft = Draft(doc)
    _, finite, auxiliary, rest = _main_clause(doc)
    draft.respell(finite, joined("cannot" if auxiliary == "can" else f"{auxiliary} not", rest))
    return draft.text()


def to_question(doc: Doc) -> str:
    if doc.text.endswith("?"):
        raise Skip("question")
    subject, finite, auxiliary, rest = _main_clause(doc)
    is_negated = any(map(syntax.is_negation, finite.doc[finite.i : finite.i + 2]))
    if subject.left_edge.i > 0 or is_negated or not _STATEMENT.fullmatch(doc.text):
        raise Skip("unusual word order")
    draft = Draft(doc)
    draft[doc[0]], draft[finite] = mid_sentence(doc[0]), rest
    return f"{capitalised(auxiliary)} {draft.text().removesuffix('.')}?"


def _main_clause(doc: Doc) -> tuple[Token, Token, str, str]:
    """The subject and the finite verb; and that verb as an auxiliary, with the infinitive that "do" leaves."""
    root, *more = syntax.roots(doc)
    if more:
        raise Skip("more than one sentence")
    finite, subject = finite_verb(root), child(root, "expl", *syntax.SUBJECTS)
    if subject is None or finite.tag_ not in syntax.FINITE_TAGS:
        raise Skip("no finite main verb with a subject")
    if root.conjuncts:
        raise Skip("coordination")
    if finite.i < subject.i or any(each.dep_ == "ccomp" for each in root.lefts):
        raise Skip("unusual word order")
    if syntax.is_auxiliary(finite, root) or finite.tag_ == "MD":
        return subject, finite, full_form(finite), ""
    return subject, finite, _DO[finite.tag_], verb_lemma(finite)
