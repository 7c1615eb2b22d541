"""The plain translation with nothing changed but its address, for when an edit has also reworded the sentence."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.german_conjugation import AUXILIARIES, du_form
from fairseq_neuron_steer.language.checks.german_forms import are_related
from fairseq_neuron_steer.language.checks.vocabulary import WORD, zipf
from fairseq_neuron_steer.language.detectors import german_address
from fairseq_neuron_steer.language.detectors.german_clauses import (
    children,
    clause_after,
    is_clause_break,
    is_finite,
    is_participle,
    joined_verbs,
)
from fairseq_neuron_steer.language.detectors.german_verbs import is_preterite

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token


_WITH_SIE, _WITH_DU = re.compile(r"\w{2,}e[rl]?n|\w*tun|sind"), re.compile(r"(?!ist$|hat$)\w+t")
_COMMON = 3.0
_TO_FORMAL = {"du": "Sie", "dich": "Sie", "dir": "Ihnen", "euch": "Ihnen", "ihr": "Sie", "euer": "Ihr"}


def readdressed(plain: Doc, text: str, source: str, attempt: str, is_formal: bool, opening_is_you: bool) -> str:
    """`text` is `plain` with its stand-ins. The edit's `attempt` settles what the plain words leave open."""
    words = WORD.findall(attempt.lower())
    changes = dict(_to_formal(plain, words) if is_formal else _to_informal(plain, source, words, opening_is_you))
    for token in sorted(changes, key=lambda each: -each.i):
        pattern = re.compile(rf"( ?)(?<![\w-]){re.escape(token.text)}(?![\w-])")
        places = list(pattern.finditer(text))
        if (earlier := len(pattern.findall(plain.text[: token.idx]))) < len(places):
            new, place = changes[token], places[earlier]
            new = new[:1].upper() + new[1:] if token.is_title and german_address.starts_sentence(token) else new
            text = text[: place.start()] + (place[1] + new if new else "") + text[place.end() :]
    return text


def _to_informal(plain: Doc, source: str, attempt: Sequence[str], opening_is_you: bool) -> Iterator[tuple[Token, str]]:
    for word in plain:
        if not german_address.POLITE.fullmatch(word.text):
            continue
        if german_address.starts_sentence(word) and not opening_is_you:
            continue
        if word.text != "Sie":
            yield word, "dir" if word.text == "Ihnen" else word.text.replace("Ihr", "dein")
        elif plain[word.i + 1 : word.i + 2].text == "und" and (not word.i or _opens_clause(word.nbor(-1))):
            yield word, "du"
        elif not (verbs := _verbs(word, _WITH_SIE)):
            yield word, "du" if not word.i or _opens_clause(word.nbor(-1)) else "dich"
        else:
            is_command = _is_command(verbs[0], word, source, attempt)
            is_joined = verbs[0].i > 0 and verbs[0].nbor(-1).tag_ == "KON"
            if is_joined and not is_command and "dich" in attempt and "du" not in attempt:
                yield word, "dich"
                continue
            yield word, "" if is_command else "du"
            yield from ((verb, du_form(verb.lower_, is_command)) for verb in verbs)
            for reflexive in _reflexives(word, verbs, "sich"):
                has_object = any(each != reflexive and each.text != "Sie" for each in children(reflexive.head, "oa"))
                asked = [each for each in ("dich", "dir") if each in attempt]
                yield reflexive, asked[0] if len(asked) == 1 else "dir" if has_object else "dich"


def _to_formal(plain: Doc, attempt: Sequence[str]) -> Iterator[tuple[Token, str]]:
    familiar = [word for word in plain if german_address.is_familiar(word)]
    done: set[Token] = set()
    for word in familiar:
        if word.lower_ in ("du", "ihr"):
            verbs = _verbs(word, _WITH_DU)
            own = [*_reflexives(word, verbs, "dich", "dir", "euch")]
            done.update(verbs, own)
            yield from ((verb, _sie_form(verb.lower_, attempt)) for verb in verbs)
            yield from ((reflexive, "sich") for reflexive in own)
    for word in (each for each in familiar if each not in done):
        if (
            word.lower_ == "euch"
            and word.i
            and word.nbor(-1).lower_ in ("für", "um", "gegen", "ohne", "über", "an", "auf")
        ):
            yield word, "Sie"
        elif word.lower_ in _TO_FORMAL:
            yield word, _TO_FORMAL[word.lower_]
        elif found := re.fullmatch(r"(?:dein|eur)(\w*)", word.lower_):
            yield word, f"Ihr{found[1]}"
        else:
            yield word, _sie_form(word.lower_, attempt) + " Sie" * german_address.is_command(word)


def _sie_form(verb: str, attempt: Sequence[str]) -> str:
    """The model is good at these forms, so the attempt mostly has it."""
    verb = verb.replace("uß", "uss")
    stem = re.sub(r"e?s?t$|e$", "", verb)
    regular = (each + ending for each in (stem, f"{stem}s") for ending in ("en", "n"))
    guesses = [*AUXILIARIES, *attempt, *(each for each in regular if zipf(each, "de") > _COMMON)]
    exact = (each for each in guesses if verb in (du_form(each), du_form(each, True)) and _WITH_SIE.fullmatch(each))
    related = (each for each in attempt if _WITH_SIE.fullmatch(each) and are_related(each, verb))
    # One that stays as it is fails the checks, which is better than an invented form.
    return next(exact, None) or next(related, verb)


def _verbs(pronoun: Token, form: re.Pattern[str]) -> list[Token]:
    """Those that a pronoun is the subject of. Word order comes first, since the parser stumbles over clumsy lines."""

    before = pronoun.nbor(-1) if pronoun.i else None
    # After "wenn", the clause's last word is its verb, whatever the tagger says.
    closing = next(reversed(clause_after(pronoun)), None) if before is not None and before.tag_ == "KOUS" else None

    def agrees(word: Token) -> bool:
        is_misread = word.i == pronoun.i - 1 and german_address.starts_sentence(word) and word.tag_[0] in "NAF"
        is_verb = (word.tag_.startswith("V") and not word.tag_.endswith("IZU")) or (is_misread and word.pos_ != "ADP")
        is_verb = is_verb or (word.is_lower and closing is not None and word == closing)
        return is_verb and not is_participle(word) and form.fullmatch(word.lower_) is not None

    if before is not None and agrees(before):
        has_subject = any(each.i < before.i for each in children(before, "sb")) and pronoun.dep_ != "sb"
        verb = None if has_subject else before
    elif before is None or before.is_punct or before.tag_ == "KON" or _opens_clause(before) or pronoun.dep_ == "sb":
        own = [word for word in clause_after(pronoun) if word.tag_[0] == "V" and word.nbor(-1).lower_ != "zu"]
        is_second = own and own[0].i == pronoun.i + 1 and (before is None or not _opens_clause(before))
        verb = next(filter(agrees, [*(own[:1] if is_second else own[-1:]), closing or pronoun.head]), None)
    else:
        verb = None
    if verb is None:
        return []
    # After "Sie können gehen und bleiben", the second verb is an infinitive too.
    takes_infinitive = verb.tag_ == "VMFIN" or re.match("w[eiü]r|möcht", verb.lower_)
    return [
        verb,
        *(each for each in joined_verbs(verb) if agrees(each) and (each.tag_ == "VMFIN" or not takes_infinitive)),
    ]


def _opens_clause(word: Token) -> bool:
    return word.tag_ in ("KOUS", "KOKOM", "PWAV", "PWS", "PRELS") or word.lower_ in ("was", "wie", "als")


def _reflexives(pronoun: Token, verbs: Sequence[Token], *forms: str) -> Iterator[Token]:
    """Up to the next clause with a verb of its own."""
    for word in pronoun.doc[pronoun.i + 1 :]:
        if word.lower_ in forms:
            yield word
        elif word not in verbs and (is_finite(word) or word.tag_ in ("KOUS", "PRELS")):
            return


def _is_command(verb: Token, sie: Token, source: str, attempt: Sequence[str]) -> bool:
    if verb.i != sie.i - 1 or (is_preterite(verb.lower_) or verb.lower_ in AUXILIARIES.keys() - {"haben"}):
        return False
    opens = german_address.starts_sentence(verb)
    if (
        not opens
        and not is_clause_break(verb.nbor(-1))
        and verb.nbor(-1).lower_ not in ("bitte", "und", "oder", "also", "dann")
    ):
        return False
    if "bitte" in (each.lower_ for each in verb.doc[max(0, verb.i - 1) : sie.i + 3]) and "?" not in verb.sent.text:
        return True
    if (
        opens
        and verb.lower_ != "haben"
        and "?" not in verb.doc.text
        and not re.match(r"\W*(do |did )?you", source, re.I)
    ):
        return True
    if du_form(verb.lower_) in attempt:
        return False
    if {du_form(verb.lower_, True).removesuffix("e") + ending for ending in ("", "e")} & set(attempt):
        return True
    is_asked = "?" in verb.sent.text and opens
    return not is_asked and len(re.findall(r"\byou\b", source, re.IGNORECASE)) < verb.doc.text.count("Sie")
