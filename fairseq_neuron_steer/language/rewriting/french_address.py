"""A French translation with nothing changed but its address."""

from __future__ import annotations

import itertools
import re
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.vocabulary import zipf
from fairseq_neuron_steer.language.detectors.parses import neighbour
from fairseq_neuron_steer.language.paraphrase.words import wordset
from fairseq_neuron_steer.language.rewriting.english_address import YOU, Addressing
from fairseq_neuron_steer.language.rewriting.french_conjugation import has_vous_ending, tu_form, vous_form
from fairseq_neuron_steer.language.rewriting.french_words import (
    after_clitics,
    clitics_before,
    elides,
    is_feminine,
    is_tied,
    split_at_clitics,
)
from fairseq_neuron_steer.language.rewriting.revision import Revision, is_asked

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_WITH_VOUS = {"tu": "vous", "te": "vous", "t'": "vous", "toi": "vous", "ton": "votre", "ta": "votre", "tes": "vos"}
_WITH_VOUS |= {"tien": "vôtre", "tienne": "vôtre", "tiens": "vôtres", "tiennes": "vôtres"}
_SUBJECTS = wordset("je j' il elle on ils elles nous ce c' ça cela qui")
_ARTICLES = wordset("le un du au ce son mon même les aux des")
_PREPOSITIONS = wordset(
    "à de d' pour avec sans chez sur en par vers envers contre entre comme après avant devant selon"
)
_NO_COMMANDS = wordset("contre bien juste cause grâce face suite puis plus sous suis genre chance")
_JOINING = wordset("et ou puis mais")
_ADVERBS = wordset(
    "pas plus jamais très si trop bien déjà toujours vraiment tellement encore aussi donc été être - vous"
)
_ENDS_IN_S = re.compile(
    r"\w*(pris|mis|assis|acquis|clus|ais|ois|ous|ès|ans|vers|ors|fus|gros|gras|bas|las|fils|cis|ss)|.es"
)
_REFLEXIVE = re.compile(
    r"(assey|assur|souven|rappel|appel|méfi|fi|inscriv|dépêch|calm|sent|intéress|inquiét|amus|rend|repos|lev)i?ez"
)
_WANTS_SUBJUNCTIVE = re.compile(
    r"\b(fau\w+|fall\w+|veu[xt]|voul\w+|voudr\w+|souhait\w+|aimerai\w+|préf[èé]r\w+|pour|afin|avant|bien|sans|moins"
    r"|à ce|important|essentiel|nécessaire|possible|content\w*|heureu\w+|ravi\w*|désolée?|dommage|peur|temps|attend\w*"
    r"|(pense|crois) pas)( pas| plus| vraiment)? qu"
)


def readdress(translation: Doc, source: Addressing, is_formal: bool) -> Revision:
    """With "vous" or with "tu" throughout."""
    doc = split_at_clitics(translation)
    to_formal, to_informal = Revision(doc), Revision(doc)
    _to_formal(to_formal, source)
    _to_informal(to_informal, source)
    revision = to_formal if is_formal else to_informal
    revision.addresses = bool(to_formal.words or to_informal.words)
    revision.doubt(not to_formal.is_sure)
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
    if word.lower_ in ("faites", "dites") and not _opens_clause(word):
        return "vous" in (*(each.lower_ for each in clitics_before(word)), neighbour(word, 2)) or "Fin" in str(
            word.morph
        )
    return word.is_lower or (_opens_clause(word) and (word.pos_ != "PROPN" or tu_form(word.lower_, True) is not None))


def _opens_clause(verb: Token) -> bool:
    first = next(iter(clitics_before(verb)), verb)
    return (
        not first.i
        or not first.nbor(-1).text[0].isalpha()
        or neighbour(first, -1) in (*_JOINING, "alors", "donc", "plaît", "maintenant")
    )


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
    is_joined = neighbour(first, -1) in _JOINING and not after_command
    is_command = subject is None and neighbour(first, -1) != "qui" and not (is_joined and not source.commands)
    revision.doubt(subject is None and (not _opens_clause(verb) or (is_joined and source.commands)))
    if verb.lower_ == "veuillez":
        revision.change(verb, "merci d'" if elides(neighbour(verb, 1)) else "merci de")
        revision.doubt(not _opens_clause(verb) or neighbour(verb, -1) == "plaît" or neighbour(verb, 1) in ("s'", "-"))
        return True
    before = revision.doc[max(0, first.i - 5) : first.i].text.lower()
    is_subjunctive = neighbour(first, -1) == "que" and _WANTS_SUBJUNCTIVE.search(before) is not None
    form = tu_form(verb.lower_, is_command, is_subjunctive)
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
    return is_asked(verb) or not _opens_clause(verb) or (source.subjects > 0 and not source.commands)


def _make_singular(verb: Token, revision: Revision, only_after_être: bool = False) -> None:
    """A model often takes "you" for several people: "vous êtes prêts"."""
    rest = verb.doc[verb.i + 1 :]
    word = next((each for each in rest if each.lower_ not in _ADVERBS and not each.lower_.endswith("ment")), None)
    if word is None or (only_after_être and neighbour(word, -1) != "été"):
        return
    revision.doubt(word.lower_ in ("tous", "toutes", "des", "les", "nombreux") or word.lower_.endswith("aux"))
    if word.lower_.endswith("s") and word.pos_ in ("ADJ", "VERB", "NOUN") and not _ENDS_IN_S.fullmatch(word.lower_):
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
    if not (is_verb or is_infinitive or neighbour(vous, -1) in (*_SUBJECTS, "ne", "vous")):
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


def _to_formal(revision: Revision, source: Addressing) -> None:
    for word in revision.doc:
        own = word.norm_
        if own == "tu" and neighbour(word, -1) not in ("a", "est", "ont"):
            _verbs_to_formal(word, revision)
        elif own in ("ton", "tien", "tienne", "tiens", "tiennes"):
            # "le ton" is a tone, and "tiens" with no article a verb.
            has_article = neighbour(word, -1) in (*_ARTICLES, "la") and not is_tied(word.nbor(-1))
            if has_article == (own == "ton") or (own != "ton" and neighbour(word, -2) in ("je", "tu", "ne")):
                continue
        elif own not in _WITH_VOUS or (word.is_upper and len(word) > 1 and own != "t'"):
            continue
        revision.change(word, _WITH_VOUS[own])
        revision.doubt(own == "t'" and (is_tied(word) or neighbour(word, 1) in ("es", "as", "étais")))
    for word in (each for each in revision.doc if each not in revision.words and _is_tu_command(each, source)):
        verb = (
            word.lower_.removesuffix("s")
            if neighbour(word, 2) in ("en", "y") and word.lower_[-2:] in ("es", "as")
            else word.lower_
        )
        revision.change(word, vous_form(verb, True))
    revision.doubt(revision.words and not (source.commands or YOU.search(source.text)) and source.has("he|she|it"))


def _verbs_to_formal(tu: Token, revision: Revision) -> None:
    verb = tu.nbor(-2) if is_tied(tu) else after_clitics(tu)
    if verb is None:
        revision.doubt()
        return
    form = vous_form(verb.lower_)
    before = tu.doc[max(0, tu.i - 5) : tu.i].text.lower()
    if form and neighbour(tu, -1) == "que" and _WANTS_SUBJUNCTIVE.search(before) and not form.endswith(("iez", "yez")):
        revision.doubt(verb.lower_.endswith("es"))
    revision.change(verb, form)
    for word in tu.doc[max(verb.i, tu.i) + 1 :]:
        if word.text in ".!?;:" or word.norm_ in _SUBJECTS | {"tu"}:
            return
        is_verb = word.i == verb.i + 2 or (word.pos_ in ("VERB", "AUX") and "Part" not in str(word.morph))
        is_verb = is_verb and (word.pos_ == "VERB" or vous_form(word.lower_) is not None)
        if (
            is_verb
            and word.lower_.endswith(("s", "x"))
            and _opens_clause(word)
            and neighbour(word, 1) != "-"
            and word.lower_ != "suis"
        ):
            revision.change(word, vous_form(word.lower_))


def _is_tu_command(word: Token, source: Addressing) -> bool:
    if not word.is_alpha or not _opens_clause(word) or has_vous_ending(word.lower_):
        return False
    if word.lower_ in ("sache", "aie") or (word.lower_ == "sois" and neighbour(word, -2) != "je"):
        return True
    if neighbour(word, 1) == "-" and neighbour(word, 2) in (
        "moi",
        "toi",
        "le",
        "la",
        "les",
        "lui",
        "leur",
        "y",
        "en",
        "nous",
    ):
        return not word.lower_.endswith(("ons", "mes"))
    clitics = [each.norm_ for each in clitics_before(word)]
    if (
        not source.commands
        or (clitics and clitics[0] not in ("ne", "n'"))
        or zipf(vous_form(word.lower_, True) or "", "fr") < 2.5
        or (len(word) < 3 and word.lower_ != "va")
    ):
        return False
    # The tagger has seen few commands. What else opens a clause like one has its verb still to come.
    rest = itertools.takewhile(
        lambda each: each.is_alpha and each.pos_ not in ("SCONJ", "PRON", "CCONJ"), word.doc[word.i + 1 :]
    )
    if (
        word.lower_ in _NO_COMMANDS
        or (word.pos_ == "ADP" and word.lower_ != "entre")
        or any("Fin" in str(each.morph) and each.pos_ == "AUX" for each in rest)
    ):
        return False
    return neighbour(word, -1 - len(clitics)) not in _JOINING or (word.pos_ == "VERB" and not source.has("i|he|she|it"))
