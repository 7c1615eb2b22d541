"""What an edit broke in a French sentence, from its parse beside the plain translation's."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks import french_roles
from fairseq_neuron_steer.language.checks.fault import Fault, role_fault
from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors.french_clauses import (
    before_clitics,
    following,
    is_finite,
    is_joined,
    participle_of,
    pronoun,
    subject_of,
)
from fairseq_neuron_steer.language.detectors.french_nouns import (
    DETERMINERS,
    determiner_gender,
    determiner_number,
    determiner_of,
    gender_by_form,
    is_plural,
    person_gender,
    stem,
)
from fairseq_neuron_steer.language.detectors.french_tense import tense_of
from fairseq_neuron_steer.language.detectors.french_verbs import AVOIR, ETRE, GOING_TO, has_plural_ending, modal
from fairseq_neuron_steer.language.detectors.parses import is_noun, neighbour

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

# The verb forms that go with each of these subjects.
_FORMS = {
    subject: re.compile(form)
    for subjects, form in {
        "je j'": r"(?!es$|as$|vas$)\w*(e|ai|x|(?<!on)(?<![ea])s)",
        "tu": r"(?!suis$|vais$|sommes$|êtes$|faites$|dites$)\w*(x|(?<!on)s)",
        "il elle on": r"\w*([eadc]|(?<!on)t)",
        "nous": r"\w+(ons|mes)",
        "vous": r"\w+(ez|tes)",
        "ils elles": r"\w+[eo]nt|ont",
    }.items()
    for subject in subjects.split()
}
_PRONOUN_FORMS = {"il": "", "elle": "e", "ils": "s", "elles": "es"}
_ELIDED = {"je", "me", "te", "se", "le", "la", "de", "ne", "que", "ma", "ta", "sa", "du", "au"}
_VOWEL = re.compile(r"(?!oui|onz|un$)[aâàeéèêiîoôuœ]")
_COMMON = 3.0


def faults(plain: Doc, edited: Doc) -> Iterator[Fault]:
    """A phrase that the plain translation has too is not the edit's fault."""
    for find in (_wrong_determiners, _wrong_elisions, _wrong_persons, _wrong_complements, _wrong_predicates):
        known = {phrase.lower() for phrase in find(plain)}
        phrases = [phrase for phrase in find(edited) if phrase.lower() not in known]
        yield from (Fault("agreement", f"'{phrase}' does not agree") for phrase in phrases if phrase not in plain.text)
    joined = () if list(_ill_joined(plain)) else _ill_joined(edited)
    yield from (Fault("agreement", f"'{phrase}' does not agree") for phrase in (*_regendered(plain, edited), *joined))
    before, after = len(french_roles.passives(plain)), len(french_roles.passives(edited))
    if before == after:
        changed = list(french_roles.swapped(plain, edited))
    else:
        changed = list(french_roles.unmatched(*((plain, edited) if before > after else (edited, plain))))
    yield from map(role_fault, changed[:1])


def _phrase(first: Token, last: Token) -> str:
    return first.doc[min(first.i, last.i) : max(first.i, last.i) + 1].text


def _determined(doc: Doc) -> Iterator[tuple[Token, Token]]:
    nouns = (word for word in doc if (word.pos_ == "NOUN" and not is_finite(word)) or person_gender(word))
    return ((determiner, noun) for noun in nouns if (determiner := determiner_of(noun)) is not None)


def _wrong_determiners(doc: Doc) -> Iterator[str]:
    for determiner, noun in _determined(doc):
        genders = {determiner_gender(noun), person_gender(noun)} - {None}
        has_ending = noun.norm_.endswith(("s", "x", "z"))
        is_plural_form = has_ending and zipf(noun.norm_[:-1], "fr") > zipf(noun.norm_, "fr") - 0.5
        is_wrong = not has_ending if determiner_number(noun) == "plural" else is_plural_form and person_gender(noun)
        if len(genders) > 1 or (is_wrong and noun.is_alpha and noun.is_lower):
            yield _phrase(determiner, noun)


def _regendered(plain: Doc, edited: Doc) -> Iterator[str]:
    """A noun for a thing has one gender, whatever happens to the sentence."""
    known = {(noun.norm_, determiner_gender(noun)) for _, noun in _determined(plain)}
    for determiner, noun in _determined(edited):
        own = determiner_gender(noun)
        other = {"feminine": "masculine", "masculine": "feminine"}.get(own or "")
        if own and (noun.norm_, other) in known and (noun.norm_, own) not in known and not person_gender(noun):
            yield _phrase(determiner, noun)


def _wrong_elisions(doc: Doc) -> Iterator[str]:
    """As "le infirmier", "j'suis" and "de le"."""
    for word in doc[:-1]:
        after = word.nbor()
        is_cut = word.norm_.endswith("'") and after.is_alpha and not re.match(r"[aâàeéèêiîoôuœyh]", after.norm_)
        is_whole = word.norm_ in _ELIDED and _VOWEL.match(after.norm_) and after.is_lower
        is_apart = word.norm_ in ("de", "à") and after.text in ("le", "les") and after.pos_ == "DET"
        is_apart = is_apart and not neighbour(after, 1).endswith(("er", "ir", "re"))
        if is_cut or is_whole or is_apart or (word.norm_ == "cet" and not re.match(r"[aâeéèêiîouh]", after.norm_)):
            yield _phrase(word, after)


def _wrong_persons(doc: Doc) -> Iterator[str]:
    for verb in filter(is_finite, doc):
        subject = subject_of(verb)
        if subject is None or abs(subject.i - verb.i) > 4 or not (forms := _FORMS.get(pronoun(subject))):
            continue
        # These are objects too, as in "le chef vous aide".
        may_be_object = pronoun(subject) in ("nous", "vous") and not is_joined(subject) and subject.i > 0
        is_other_number = pronoun(subject) in ("il", "elle", "on") and has_plural_ending(verb.norm_)
        if is_other_number or not (may_be_object or forms.fullmatch(verb.norm_.rpartition("-")[2])):
            yield _phrase(subject, verb)


def _wrong_complements(doc: Doc) -> Iterator[str]:
    """As "a aider", "va aidé" and "a aide"."""
    for verb in filter(is_finite, doc):
        if (word := next(following(verb), None)) is None or word.norm_ in DETERMINERS or not word.is_lower:
            continue
        is_verb = word.pos_ in ("VERB", "AUX")
        if AVOIR.fullmatch(verb.norm_) and participle_of(verb) is None:
            is_wrong = is_verb and word.norm_.endswith(("er", "ir", "re", "e", "ent", "ait"))
        else:
            takes_infinitive = GOING_TO.fullmatch(verb.norm_) or modal(verb.norm_)
            is_wrong = is_verb and bool(takes_infinitive) and word.norm_.endswith(("é", "ée", "és", "ées"))
        if is_wrong:
            yield _phrase(verb, word)


def _wrong_predicates(doc: Doc) -> Iterator[str]:
    """After "être", a participle, an adjective or a noun for people has its subject's gender and number."""
    for verb in filter(is_finite, doc):
        etre = verb if ETRE.fullmatch(verb.norm_) else participle_of(verb)
        subject = subject_of(verb)
        if etre is None or subject is None or not ETRE.fullmatch(etre.norm_) or not 0 < verb.i - subject.i < 5:
            continue
        word, wanted = next(following(etre), None), _ending_for(subject)
        # "Elle s'est lavé les mains" is right.
        if word is None or {"se", "s'"} & set(before_clitics(verb)[1]):
            continue
        is_plural_subject = subject.norm_ in ("ils", "elles") or determiner_number(subject) == "plural"
        lacks_plural = is_plural_subject and word.pos_ == "ADJ" and not word.norm_.endswith(("s", "x"))
        if lacks_plural or (wanted is not None and _ending_of(word) not in (None, wanted)):
            yield _phrase(subject, word)


def _ending_for(subject: Token) -> str | None:
    """What a regular adjective adds to agree with it, if that is sure."""
    if not is_noun(subject) or any(child.dep_ in ("conj", "nmod") for child in subject.children):
        return _PRONOUN_FORMS.get(subject.norm_)
    gender = determiner_gender(subject) or person_gender(subject)
    return None if gender is None else "e" * (gender == "feminine") + "s" * is_plural(subject)


def _ending_of(word: Token) -> str | None:
    if gender := gender_by_form(word.norm_):
        return "e" * (gender == "feminine") + "s" * (stem(word.norm_) != word.norm_ and word.norm_.endswith("s"))
    found = re.fullmatch(r"(\w+(?:[éiutd]|l))(e?s?)", word.norm_) if word.pos_ in ("VERB", "ADJ") else None
    # "Malade" and "pris" only look inflected.
    is_regular = found and min(zipf(found[1] + ending, "fr") for ending in ("", "e")) > _COMMON - 1
    return found[2] if found and is_regular and zipf(found[1], "fr") > zipf(word.norm_, "fr") - 0.7 else None


def _ill_joined(doc: Doc) -> Iterator[str]:
    """Verbs that share a subject share their number and tense, unless an edit has left the second behind."""
    verbs = list(filter(is_finite, doc))
    for verb, other in itertools.pairwise(verbs):
        before, clitics = before_clitics(other)
        has_subject = clitics[:1] in (["nous"], ["vous"]) or neighbour(other, 1).startswith("-")
        if before is None or before.norm_ not in ("et", "ou") or has_subject:
            continue
        if (has_plural_ending(verb.norm_), tense_of(verb)) != (has_plural_ending(other.norm_), tense_of(other)):
            yield f"{verb} … {other}"
