"""What an edit broke in a German sentence, from its parse beside the plain translation's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks import german_nouns, german_roles
from fairseq_neuron_steer.language.checks.fault import Fault, role_fault
from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors import german_address
from fairseq_neuron_steer.language.detectors.german_clauses import clause_after, is_finite, is_participle, joined_verbs
from fairseq_neuron_steer.language.detectors.german_tense import tense_of
from fairseq_neuron_steer.language.detectors.german_verbs import HABEN, PARTICIPLE_SHAPE, has_plural_ending
from fairseq_neuron_steer.language.detectors.german_voice import is_passive_auxiliary

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_COMMON = 3.5
# The verb forms that go with each of these subjects.
_FORMS = {
    subject: re.compile(form)
    for subject, form in {"du": r"\w\w+(st|[ßzx]t)", "ich": r"\w+(?<!st)(?<!en)", "wir": r"\w+n|sind"}.items()
}
_MODALS = {
    name: re.compile(f"({stems})(e|en|s?t|te|ten|test)?")
    for name, stems in {
        "müssen": "m[uü](ss|ß)",
        "können": "kann|k[oö]nn",
        "dürfen": "darf|d[uü]rf",
        "sollen": "soll",
    }.items()
}


def mend_commands(plain: Doc, edited: Doc) -> None:
    """The tagger takes "Besuch" and "Öffne" for nouns or adjectives. Beside "Besuchen Sie", they are imperatives."""
    if not any(map(german_address.is_command, plain)):
        return
    known = {word.lower_ for word in plain}
    for word in edited:
        opens = not word.i or word.nbor(-1).is_punct or word.nbor(-1).lower_ in ("bitte", "und", "oder", "also", "dann")
        infinitive = word.lower_.removesuffix("e") + "en"
        is_verb = {infinitive, word.lower_.removesuffix("e") + "n"} & known or (
            not word.i and word.tag_.startswith(("N", "ADJ", "VV")) and zipf(infinitive, "de") > _COMMON
        )
        if opens and is_verb and word.lower_ not in known and not word.lower_.endswith("n"):
            word.tag_, word.pos_ = "VVIMP", "VERB"


def faults(plain: Doc, edited: Doc) -> Iterator[Fault]:
    yield from (Fault("agreement", f"'{phrase}' does not agree") for phrase in _disagreements(plain, edited))
    if (
        plain.text.endswith("?")
        and is_finite(plain[0])
        and any(map(is_finite, edited[1:]))
        and not is_finite(edited[0])
    ):
        yield Fault("question", "the words are no longer in the order of a question")
    before, after = german_roles.passives(plain), german_roles.passives(edited)
    if len(before) != len(after):
        changed = list(german_roles.unmatched(*((plain, edited) if len(before) > len(after) else (edited, plain))))
    else:
        # The parser makes little of a command with "du".
        changed = [] if any(word.tag_ == "VVIMP" for word in edited) else list(german_roles.swapped(plain, edited))
    yield from map(role_fault, changed[:1])


def _disagreements(plain: Doc, edited: Doc) -> Iterator[str]:
    keeps_cases = len(german_roles.passives(plain)) == len(german_roles.passives(edited))
    yield from german_nouns.disagreements(plain, edited, keeps_cases)
    yield from sorted(set(_wrong_persons(edited)) - set(_wrong_persons(plain)))
    for find in (_ill_joined, _without_participle):
        yield from () if list(find(plain)) else find(edited)


def _without_participle(doc: Doc) -> Iterator[str]:
    """ "hat" and "wurde" take no lone infinitive: "hat dem Arzt danken"."""
    for verb in doc:
        if HABEN.fullmatch(verb.lower_) or verb.lower_.startswith("wurde"):
            rest = [word for word in clause_after(verb) if word.tag_[0] == "V" or word.lower_ == "zu"]
            if len(rest) == 1 and rest[0].text.endswith("n") and not PARTICIPLE_SHAPE.fullmatch(rest[0].text):
                yield f"{verb} … {rest[0]}"


def _ill_joined(doc: Doc) -> Iterator[str]:
    """Verbs that share a subject share their person, tense and voice, unless an edit has left the second behind."""

    def form(verb: Token) -> tuple[bool, bool, str]:
        return (
            has_plural_ending(verb.lower_),
            is_passive_auxiliary(verb),
            tense_of(verb).replace("conditional", "present"),
        )

    for verb in filter(is_finite, doc):
        yield from (
            f"{verb} … {other}" for other in joined_verbs(verb) if is_finite(other) and form(verb) != form(other)
        )


def modal(word: Token) -> str | None:
    return next((name for name, forms in _MODALS.items() if forms.fullmatch(word.lower_)), None)


def _wrong_persons(doc: Doc) -> Iterator[str]:
    """These pronouns are never anything but subjects, so one of the verbs beside them must agree."""
    for word in doc:
        before = doc[max(0, word.i - 1) : word.i]
        if word.lower_ not in _FORMS or doc[word.i + 1 : word.i + 2].text == "und" or before.text in ("wie", "als"):
            continue
        # An infinitive at the clause's end would pass for the verb of "wir".
        if word.lower_ == "wir" and before and before[0].tag_[0] == "V" and _FORMS["du"].fullmatch(before.text):
            yield f"{before} wir"
        near = [*before, *clause_after(word)]
        if any(each.lower_ in ("was", "dass", "wenn") for each in near[len(before) :]):
            continue
        verbs = [each for each in near if each.tag_.startswith("V") and not is_participle(each)]
        if verbs and not any(
            _FORMS[word.lower_].fullmatch(each.lower_) for each in near if each.tag_ != "NN" or not each.i
        ):
            yield f"{word.lower_} {verbs[0].lower_}"
