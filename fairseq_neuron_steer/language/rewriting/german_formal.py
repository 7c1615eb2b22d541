"""German from "du" and "ihr" to "Sie"."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.german_conjugation import AUXILIARIES, du_form
from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors.german_address import is_command, is_familiar, starts_sentence
from fairseq_neuron_steer.language.detectors.german_clauses import is_finite, is_participle
from fairseq_neuron_steer.language.detectors.german_verbs import CONDITIONAL, is_preterite
from fairseq_neuron_steer.language.detectors.parses import neighbour
from fairseq_neuron_steer.language.rewriting.english_address import Addressing
from fairseq_neuron_steer.language.rewriting.german_agreement import (
    ACCUSATIVE_PREPOSITIONS,
    ANY_FORM,
    SUBJECTS,
    WITH_DU,
    WITH_IHR,
    WITH_SIE,
    clause_from,
    is_in_infinitive,
    is_verb,
    own_verbs,
    reflexives,
    verb_of,
)
from fairseq_neuron_steer.language.rewriting.revision import Revision

if TYPE_CHECKING:
    from spacy.tokens import Token

_KNOWN = 2.0
_BROKEN = re.compile("[^ei]st$|..est$|^hatt$")
_IRREGULAR = {"hatt": "haben", "hat": "haben", "ist": "sind", "seid": "sind", "wird": "werden", "werdest": "werden"}


def is_du_command(word: Token, source: Addressing) -> bool:
    """The detector knows the commonest commands. The source vouches for others."""
    is_too_short = len(word) < 3 and word.lower_ != "tu"
    if not word.is_alpha or is_too_short or WITH_SIE.fullmatch(word.lower_) or neighbour(word, 1) in (*SUBJECTS, "-"):
        return False
    if is_familiar(word) and is_command(word):
        return True
    opens = starts_sentence(word) or (word.is_lower and neighbour(word, -1) in (",", "bitte", "und"))
    if not opens or not source.commands or _is_small_word(word):
        return False
    if is_preterite(word.lower_) or CONDITIONAL.fullmatch(word.lower_) or word.lower_.endswith("liche"):
        return False
    # "Herr" looks like a command of "Herren", but that has no form for "du".
    if (form := sie_form(word.lower_, True)) is None or not zipf(du_form(form), "de"):
        return False
    if neighbour(word, -1) == "und" and any(each.lower_ == "ich" for each in word.doc[: word.i]):
        return False
    clause = clause_from(word)
    # Later in a sentence, these are a third person's verb or a particle.
    if not starts_sentence(word) and (word.lower_.endswith("t") or not (clause or word.tag_[0] == "V")):
        return False
    if any(is_finite(each) or each.text == "Sie" for each in clause) or (clause and clause[-1].tag_ == "VVINF"):
        return word.lower_ in ("lass", "laß", "geh", "komm")
    return word.tag_ != "ADJA" or not clause or clause[0].is_lower


def _is_small_word(word: Token) -> bool:
    if word.lower_ in ("sei", "hab", "habe", "mach", "tu"):
        return False
    is_particle = word.lower_ in ("bitte", "danke", "hat", "mag", "soll") or word.tag_ in ("ITJ", "PTKANT")
    return is_particle or word.pos_ in ("ADP", "DET", "PRON") or (word.is_stop and word.tag_[0] != "V")


def to_formal(
    revision: Revision, familiar: list[Token], commands: list[Token], source: Addressing, mends: bool
) -> None:
    """A model that seldom writes "du" gets its verbs wrong. `mends` puts those right too."""
    for verb in commands:
        new = (verb.lower_.endswith("t") and sie_form(verb.lower_, True, "ihr")) or sie_form(verb.lower_, True)
        revision.change(verb, f"{new} Sie" if new else None)
        _change_reflexives(revision, verb, [])
    for word in (each for each in familiar if each.lower_ in ("du", "ihr")):
        _change_subject(revision, word, mends)
    for word in (each for each in familiar if each not in revision.words):
        revision.change(word, _other_pronoun(word, source))
    unchanged = (word for word in revision.doc if word not in revision.words)
    revision.doubt(any(is_verb(word, WITH_DU) and _is_stray(word) for word in unchanged))


def _change_subject(revision: Revision, pronoun: Token, mends: bool) -> None:
    revision.change(pronoun, "Sie")
    form = WITH_DU if pronoun.lower_ == "du" else WITH_IHR
    verb = verb_of(pronoun, form)
    new = verb and sie_form(verb.lower_, pronoun=pronoun.lower_)
    if mends and not new and (verb := verb_of(pronoun, ANY_FORM)):
        is_tagged = verb.tag_[0] == "V" and not is_participle(verb)
        new = _mended_sie_form(verb.lower_) if is_tagged or _BROKEN.search(verb.lower_) else None
    if verb is None or not new:
        # Only "und du?" and "älter als du" need no verb.
        revision.doubt(clause_from(pronoun) or neighbour(pronoun, -1) not in ("und", "als", "wie", ","))
        return
    revision.change(verb, new)
    verbs = own_verbs(verb, pronoun, form, revision)
    for other in verbs[1:]:
        revision.change(other, sie_form(other.lower_, pronoun=pronoun.lower_))
    _change_reflexives(revision, pronoun, verbs)


def _change_reflexives(revision: Revision, subject: Token, verbs: list[Token]) -> None:
    for reflexive in reflexives(subject, verbs, "dich", "dir", "euch"):
        revision.change(reflexive, "sich")


def _other_pronoun(word: Token, source: Addressing) -> str | None:
    """For a possessive or an object."""
    if possessive := re.fullmatch(r"(?:dein|euer|eur)(\w*)", word.lower_):
        return f"Ihr{possessive[1]}".replace("Ihrs", "Ihres")
    follows_preposition = word.i > 0 and word.nbor(-1).tag_ == "APPR"
    if word.lower_ == "euch" and follows_preposition:
        return "Sie" if neighbour(word, -1) in ACCUSATIVE_PREPOSITIONS else "Ihnen"
    if word.lower_ not in ("dich", "dir"):
        return None
    if source.is_about_yourself and is_in_infinitive(word):
        return "sich"
    # With no subject in sight, it may be the reflexive of a command that was not seen.
    is_second = word.i > 0 and starts_sentence(word.nbor(-1)) and not follows_preposition
    if is_second and not any(map(is_finite, clause_from(word))):
        return None
    return "Sie" if word.lower_ == "dich" else "Ihnen"


def _is_stray(verb: Token) -> bool:
    """A form for "du" that no rule has reached."""
    form = sie_form(verb.lower_)
    return verb.tag_[0] == "V" and form is not None and not re.search("[sßzx]e?n$", form)


def sie_form(verb: str, is_command: bool = False, pronoun: str = "du") -> str | None:
    """From the form that goes with "du" or "ihr", in lower case. None if no known verb has that form."""
    verb = verb.replace("uß", "uss").replace("aß", "ass") if re.search("muß|laß|wuß", verb) else verb
    if verb in ("sei", "seid"):
        return "seien" if is_command else "sind"
    stems = {re.sub(cut, "", verb) for cut in ("e?st$", "e?t$", "e$", "$")}
    vowels = (("ie", "e"), ("imm", "ehm"), ("itt", "et"), ("i", "e"), ("ä", "a"), ("ö", "o"))
    stems |= {new.join(stem.rsplit(old, 1)) for stem in stems for old, new in vowels}
    guesses = {stem + ending for stem in stems for ending in ("en", "n")} | {re.sub("le$", "eln", verb), *AUXILIARIES}

    def fits(guess: str) -> bool:
        if pronoun == "ihr":
            return re.sub("e?n$", "", guess) == re.sub("e?t$", "", verb) and verb not in ("hat", "hatt")
        if is_command:
            # A model writes "nehme" for "nimm".
            return (
                verb.removesuffix("e") == du_form(guess, True).removesuffix("e") and guess != "sind"
            ) or guess == verb + "n" != "bitten"
        return du_form(guess) == verb

    known = [each for each in sorted(guesses) if WITH_SIE.fullmatch(each) and fits(each) and zipf(each, "de") > _KNOWN]
    return max(known, key=lambda each: zipf(each, "de"), default=None)


def _mended_sie_form(verb: str) -> str | None:
    """From a form that does not go with "du", as in "du sah" and "du spielest"."""
    if is_preterite(verb):
        plural = re.sub("e?n?$", "en", verb, count=1)
        return plural if zipf(plural, "de") > _KNOWN else None
    stems = (re.sub(f"{ending}$", "", verb) for ending in ("", "st", "[te]st", "t", "(e?t)?(e?s)?t?"))
    guesses = (sie_form(stem + ending) for stem in stems for ending in ("st", "t", "est", ""))
    return _IRREGULAR.get(verb) or next(filter(None, guesses), None)
