"""A French translation with nothing changed but its address."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors.parses import feature, neighbour
from fairseq_neuron_steer.language.paraphrase.words import wordset
from fairseq_neuron_steer.language.rewriting.english_address import Addressing
from fairseq_neuron_steer.language.rewriting.french_conjugation import has_vous_ending, tu_form
from fairseq_neuron_steer.language.rewriting.french_formal import to_formal
from fairseq_neuron_steer.language.rewriting.french_words import (
    JOINING,
    SUBJECTS,
    after_clitics,
    clitics_before,
    elides,
    is_feminine,
    is_tied,
    opens_clause,
    split_at_clitics,
    wants_subjunctive,
)
from fairseq_neuron_steer.language.rewriting.revision import Revision, is_asked

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_PREPOSITIONS = wordset(
    "à de d' pour avec sans chez sur en par vers envers contre entre comme après avant devant selon"
)
_ADVERBS = wordset(
    "pas plus jamais très si trop bien déjà toujours vraiment tellement encore aussi donc été être - vous"
)
_ENDS_IN_S = re.compile(
    r"\w*(pris|mis|assis|acquis|clus|ais|ois|ous|ès|ans|vers|ors|fus|gros|gras|bas|las|fils|cis|ss)|.es"
)
_REFLEXIVE = re.compile(
    r"(assey|assur|souven|rappel|appel|méfi|fi|inscriv|dépêch|calm|sent|intéress|inquiét|amus|rend|repos|lev)i?ez"
)


def readdress(translation: Doc, source: Addressing, is_formal: bool) -> Revision:
    """With "vous" or with "tu" throughout."""
    doc = split_at_clitics(translation)
    formal, informal = Revision(doc), Revision(doc)
    to_formal(formal, source)
    _to_informal(informal, source)
    revision = formal if is_formal else informal
    revision.addresses = bool(formal.words or informal.words)
    # The way to "vous" also shows whether the forms of "tu" that stay are sound.
    revision.doubt(not formal.is_sure)
    return revision


def _to_informal(revision: Revision, source: Addressing) -> None:
    is_command = True
    for word in revision.doc:
        if has_vous_ending(word.lower_) and _is_verb(word):
            is_command = _verb_to_informal(word, source, revision, is_command)
        elif word.text in ".!?;:":
            is_command = True
    for word in (each for each in revision.doc if each not in revision.words):
        if word.lower_ == "vous":
            revision.change(word, _object_pronoun(word, revision))
        elif word.lower_ == "votre":
            is_ta = not elides(neighbour(word, 1)) and is_feminine(word)
            revision.change(word, None if is_ta is None else "ta" if is_ta else "ton")
        elif word.lower_ == "vos":
            revision.change(word, "tes")
        elif word.lower_.startswith("vôtre"):
            revision.change(word, {"le": "tien", "du": "tien", "au": "tien", "la": "tienne"}.get(neighbour(word, -1)))


def _is_verb(word: Token) -> bool:
    """Not a name such as Sanchez, nor the participle of "sont faites"."""
    if word.lower_ in ("faites", "dites") and not opens_clause(word):
        pronouns = (*(each.lower_ for each in clitics_before(word)), neighbour(word, 2))
        return "vous" in pronouns or feature(word, "VerbForm") == "Fin"
    return word.is_lower or (opens_clause(word) and (word.pos_ != "PROPN" or tu_form(word.lower_, True) is not None))


def _verb_to_informal(verb: Token, source: Addressing, revision: Revision, after_command: bool) -> bool:
    """Changes the verb and its subject, and says whether it is a command."""
    clitics = clitics_before(verb)
    first = next(iter(clitics), verb)
    subject = next((each for each in clitics if each.lower_ == "vous"), None)
    if first.norm_ in ("ne", "n'"):
        subject = None
    tied = verb.nbor(2) if neighbour(verb, 2) == "vous" and is_tied(verb.nbor(2)) else None
    if tied is not None and (subject is not None or clitics or _is_question(verb, source)):
        # A model doubles the pronoun of many a verb that is not reflexive.
        revision.doubt(subject is not None and not _REFLEXIVE.fullmatch(verb.lower_))
        subject = tied
    is_joined = neighbour(first, -1) in JOINING and not after_command
    is_far = neighbour(first, -2) == ","
    is_command = subject is None and neighbour(first, -1) != "qui" and not (is_joined and not source.commands)
    revision.doubt(subject is None and (not opens_clause(verb) or (is_joined and (source.commands or is_far))))
    if verb.lower_ == "veuillez":
        revision.change(verb, "merci d'" if elides(neighbour(verb, 1)) else "merci de")
        revision.doubt(not opens_clause(verb) or neighbour(verb, -1) == "plaît" or neighbour(verb, 1) in ("s'", "-"))
        return True
    form = tu_form(verb.lower_, is_command, wants_subjunctive(first))
    if form and is_command and neighbour(verb, 1) == "-" and neighbour(verb, 2) in ("en", "y"):
        form = form.removesuffix("s") + "s"
    revision.change(verb, form)
    if subject is not None:
        revision.change(subject, "tu")
    elif tied is not None:
        revision.change(tied, "toi")
        revision.doubt(neighbour(tied, 1) == "-")
    if form in ("es", "étais", "seras", "serais", "sois", "sembles", "restes") or (form or "").startswith("a"):
        _make_singular(verb, revision, only_after_être=(form or "").startswith("a"))
    return is_command


def _is_question(verb: Token, source: Addressing) -> bool:
    """ "Souvenez-vous" is a command, and "Pouvez-vous" a question even without its mark."""
    asks = re.fullmatch(r"êtes|avez|pouvez|voulez|savez|devez|allez|\w+iez|\w+erez", verb.lower_)
    if asks or (_REFLEXIVE.fullmatch(verb.lower_) and not is_asked(verb)):
        return bool(asks)
    return is_asked(verb) or not opens_clause(verb) or (source.subjects > 0 and not source.commands)


def _make_singular(verb: Token, revision: Revision, only_after_être: bool = False) -> None:
    """A model often takes "you" for several people: "vous êtes prêts"."""
    rest = verb.doc[verb.i + 1 :]
    word = next((each for each in rest if each.lower_ not in _ADVERBS and not each.lower_.endswith("ment")), None)
    if word is None or (only_after_être and neighbour(word, -1) != "été"):
        return
    revision.doubt(word.lower_ in ("tous", "toutes", "des", "les", "nombreux") or word.lower_.endswith("aux"))
    if word.lower_.endswith("s") and not word.is_stop and word.is_lower and not _ENDS_IN_S.fullmatch(word.lower_):
        revision.change(word, word.lower_[:-1] if zipf(word.lower_[:-1], "fr") > 2 else None)
        revision.doubt(neighbour(word, 1) in ("et", "ou"))


def _object_pronoun(vous: Token, revision: Revision) -> str:
    following, verb = neighbour(vous, 1), after_clitics(vous)
    revision.doubt(following in ("tous", "toutes", "deux") or (neighbour(vous, -1) == "entre" and following != "et"))
    if is_tied(vous) or following == "-" or verb is None or not verb.is_alpha:
        revision.doubt(is_tied(vous))
        return "toi"
    is_infinitive = re.search("(er|ir|re)$", verb.lower_) and verb.pos_ in ("VERB", "AUX", "NOUN", "ADJ")
    is_verb = verb in revision.words or verb.pos_ in ("VERB", "AUX") or verb.lower_ == "plaît"
    if neighbour(vous, -1) in _PREPOSITIONS and not (is_infinitive or verb.lower_.endswith("ant")):
        return "toi"
    is_verb = is_verb or (
        vous.i > 0 and vous.nbor(-1).pos_ in ("NOUN", "PROPN") and verb.norm_[-1] in "aet" and verb.norm_ != "et"
    )
    if not (is_verb or is_infinitive or neighbour(vous, -1) in (*SUBJECTS, "ne", "vous")):
        revision.doubt(verb.lower_ not in ("et", "aussi", "ou", "qui", "que", "non"))
        return "toi"
    # With no other subject before it, it is one whose verb is wrong or far off.
    revision.doubt(
        verb not in revision.words
        and not is_infinitive
        and neighbour(vous, -1) in ("", ".", "!", "?", ",", "que", "si")
        and clitics_before(verb)[0] == vous
        and following != "voilà"
    )
    if verb.lower_ in ("ai", "a", "avons", "ont", "avais", "avait"):
        _make_singular(verb, revision)
    return "t'" if elides(following) else "te"
