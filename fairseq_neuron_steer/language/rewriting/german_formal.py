"""German from "du" and "ihr" to "Sie"."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.german_conjugation import AUXILIARIES, du_form
from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors.german_address import is_command, is_familiar, starts_sentence
from fairseq_neuron_steer.language.detectors.german_clauses import is_finite, is_participle
from fairseq_neuron_steer.language.detectors.german_verbs import is_preterite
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


def is_du_command(word: Token, source: Addressing) -> bool:
    if (
        not word.is_alpha
        or (len(word) < 3 and word.lower_ != "tu")
        or WITH_SIE.fullmatch(word.lower_)
        or neighbour(word, 1) in (*SUBJECTS, "-")
    ):
        return False
    if is_familiar(word) and is_command(word) and neighbour(word, 1) != "du":
        return True
    opens = starts_sentence(word) or (word.is_lower and neighbour(word, -1) in (",", "bitte", "und"))
    if not opens or not source.commands or word.lower_ in ("bitte", "danke") or word.pos_ in ("ADP", "DET", "PRON"):
        return False
    if (
        word.is_stop and word.pos_ not in ("VERB", "AUX") and word.lower_ not in ("sei", "hab", "habe", "mach", "tu")
    ) or word.tag_ in ("ITJ", "PTKANT"):
        return False
    # "Herr," and "Duden" look alike too, but only a verb has a form for "du".
    if (form := sie_form(word.lower_, True)) is None or not zipf(du_form(form), "de"):
        return False
    if neighbour(word, -1) == "und" and any(each.lower_ == "ich" for each in word.doc[: word.i]):
        return False
    clause = clause_from(word)
    if any(is_finite(each) or each.text == "Sie" for each in clause) or (clause and clause[-1].tag_ == "VVINF"):
        return word.lower_ in ("lass", "laß", "geh", "komm")
    return word.tag_ != "ADJA" or not clause or clause[0].is_lower


def to_formal(
    revision: Revision, familiar: list[Token], commands: list[Token], source: Addressing, mends: bool
) -> None:
    """A model that seldom writes "du" gets its verbs wrong. `mends` puts those right too."""
    for verb in commands:
        new = (verb.lower_.endswith("t") and sie_form(verb.lower_, True, "ihr")) or sie_form(verb.lower_, True)
        revision.change(verb, f"{new} Sie" if new else None)
        for reflexive in reflexives(verb, [], "dich", "dir", "euch"):
            revision.change(reflexive, "sich")
    for word in (each for each in familiar if each.lower_ in ("du", "ihr")):
        revision.change(word, "Sie")
        form = WITH_DU if word.lower_ == "du" else WITH_IHR
        found = verb_of(word, form)
        if mends and (found is None or sie_form(found.lower_, pronoun=word.lower_) is None):
            found = verb_of(word, ANY_FORM)
            if found is not None and (
                (found.tag_[0] == "V" and not is_participle(found)) or re.search("[^ei]st$|..est$|^hatt$", found.lower_)
            ):
                revision.change(found, _mended_sie_form(found.lower_))
                form = ANY_FORM
            else:
                found = None
        if found is None:
            revision.doubt(clause_from(word) or neighbour(word, -1) not in ("und", "als", "wie", ","))
            continue
        verbs = own_verbs(found, word, WITH_DU if form is ANY_FORM else form, revision)
        for verb in verbs[form is ANY_FORM :]:
            revision.change(verb, sie_form(verb.lower_, pronoun=word.lower_))
        for reflexive in reflexives(word, verbs, "dich", "dir", "euch"):
            revision.change(reflexive, "sich")
    for word in (each for each in familiar if each not in revision.words):
        if found_stem := re.fullmatch(r"(?:dein|euer|eur)(\w*)", word.lower_):
            revision.change(word, f"Ihr{found_stem[1]}".replace("Ihrs", "Ihres"))
        elif word.lower_ in ("dich", "dir") and source.is_about_yourself and is_in_infinitive(word):
            revision.change(word, "sich")
        elif word.lower_ in ("dich", "dir", "euch"):
            is_accusative = word.lower_ == "dich" or (
                neighbour(word, -1) in ACCUSATIVE_PREPOSITIONS and word.lower_ == "euch"
            )
            revision.doubt(word.lower_ == "euch" and (not word.i or word.nbor(-1).tag_ != "APPR"))
            # With no subject in sight, it may be the reflexive of a command that was not seen.
            revision.doubt(
                word.i
                and starts_sentence(word.nbor(-1))
                and word.nbor(-1).tag_ != "APPR"
                and not any(map(is_finite, clause_from(word)))
            )
            revision.change(word, "Sie" if is_accusative else "Ihnen")
        else:
            revision.doubt()
            revision.change(word, sie_form(word.lower_))
    revision.doubt(
        any(is_verb(word, WITH_DU) and _is_stray(word) for word in revision.doc if word not in revision.words)
    )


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
    stem = re.sub("(e?t)?(e?s)?t?$", "", verb)
    if is_preterite(verb):
        plural = re.sub("e?n?$", "en", verb, count=1)
        return plural if zipf(plural, "de") > _KNOWN else None
    irregular = {
        "hatt": "haben",
        "hat": "haben",
        "ist": "sind",
        "seid": "sind",
        "sind": "sind",
        "wird": "werden",
        "werdest": "werden",
    }
    guesses = (
        verb + "st",
        verb + "t",
        verb.removesuffix("st") + "t",
        verb.removesuffix("st"),
        re.sub("[te]st$", "st", verb),
        verb.removesuffix("t") + "st",
        stem + "st",
        stem + "est",
    )
    return irregular.get(verb) or next(filter(None, map(sie_form, guesses)), None)
