"""The verbs and reflexives that go with a German pronoun of address.

Word order comes first, since the parser stumbles over clumsy lines and has seen little conversation.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.checks.german_conjugation import AUXILIARIES
from fairseq_neuron_steer.language.detectors.german_address import starts_sentence
from fairseq_neuron_steer.language.detectors.german_clauses import children, is_clause_break, is_finite
from fairseq_neuron_steer.language.detectors.parses import neighbour
from fairseq_neuron_steer.language.paraphrase.words import wordset
from fairseq_neuron_steer.language.rewriting.revision import Revision

if TYPE_CHECKING:
    from spacy.tokens import Token

WITH_SIE, WITH_DU, WITH_IHR = map(re.compile, (r"\w{2,}e[rl]?n|\w*tun|sind", r"(?!ist$)\w+[sßzx]t", r"\w+t|seid"))
ANY_FORM = re.compile(r"\w+")
SUBJECTS = wordset("ich du er wir man")
JOINING = wordset("und oder aber sondern")
_SUBORDINATING = wordset("wenn dass daß ob weil falls bevor nachdem sobald obwohl indem sofern solange sodass")
_ASKING = wordset("was wie wo wer wen wem wann warum woher wohin als")
_FOCUS = wordset("auch nur gerade selbst sogar")
_NO_VERBS = wordset(
    "einen keinen meinen deinen seinen ihren unseren diesen jeden allen vielen welchen denen deren dessen ihnen wegen "
    "gegen neben zwischen oben unten eben morgen gestern sondern zusammen selten gern wen den stattdessen ansonsten "
    "deswegen inzwischen übrigens selbst erst zuerst fast sonst jetzt zuletzt meist nicht mit seit damit oft gut"
)
_PRONOUN_VERBS = ("meinen",)
_TAKES_INFINITIVE = re.compile(r"w[eiüu]r[ds]|möcht|k[aöo]nn|m[uü]ss|soll|w[io]ll|d[aüu]rf|l[aä]ss")

ACCUSATIVE_PREPOSITIONS = wordset("für um gegen ohne über an auf durch")
_DATIVE_PREPOSITIONS = wordset("mit bei von zu nach aus vor hinter neben unter")
_DATIVE_SIGNS = re.compile(
    r"\b(sorgen|gedanken|mühe|sicher|bewusst|klaren|\w*(ansehen|anschauen|anhören|angesehen|angeschaut|angehört)|merken"
    r"|leisten|wünschen|gewünscht|überleg\w+|gönnen|zeit (ge)?(nehmen|lassen|nommen)|(nehmen|lassen) sie sich .*zeit"
    r"|helfen|geholfen|vertrauen|verzeihen|erlauben|schaden|widersprechen|einbilden|zutrauen|ersparen"
    r"|vor(zu)?stellen|(stellen) sie sich.* vor$|(sehen|schauen|hören) sie sich .* an$)\b"
)
_ACCUSATIVE_SIGNS = re.compile(
    r"\b\w*(fühl|erinner|freu|interessier|setz|meld|wend|befind|entscheid|entschied|kümmer|beeil|entspann|konzentrier"
    r"|frag|gewöhn|registrier|informier|beweg|verhalt|beschäftig|unterhalt|bewerb|vergewisser|beruhig|amüsier|irr)(e?n|t)\b"
)


def is_verb(word: Token, form: re.Pattern[str]) -> bool:
    """Whether a word in a verb's place is a finite verb of this form."""
    if not form.fullmatch(word.lower_) or neighbour(word, -1) == "zu":
        return False
    if word.lower_ in _NO_VERBS:
        return (
            word.lower_ in _PRONOUN_VERBS and not word.doc[word.i + 1 : word.i + 2].text.removeprefix("Sie").istitle()
        )
    return word.is_lower or starts_sentence(word)


def opens_clause(word: Token) -> bool:
    """Whether it may send the verb to the clause's end."""
    if word.lower_ in _SUBORDINATING | _ASKING or word.tag_ in ("KOUS", "PWAV", "PWS", "PRELS"):
        return True
    follows_comma = "," in (neighbour(word, -1), word.i and word.nbor(-1).tag_ == "APPR" and neighbour(word, -2))
    return follows_comma and word.lower_ in ("der", "die", "das", "den", "dem", "denen", "da", "damit", "bis")


def clause_from(word: Token) -> list[Token]:
    """The words after it, up to punctuation or to a conjunction that follows a verb."""
    words: list[Token] = []
    for each in word.doc[word.i + 1 :]:
        follows_verb = bool(words) and words[-1].tag_[0] == "V" and words[-1].is_lower
        if is_clause_break(each) and (each.text != "-" or each.nbor(-1).whitespace_):
            break
        if each.text == "..." or each.lower_ in _SUBORDINATING or (each.lower_ in JOINING and follows_verb):
            break
        words += [each] * (not each.is_punct)
    return words


def clause_around(word: Token) -> list[Token]:
    start = max((each.i for each in word.doc[: word.i] if is_clause_break(each)), default=-1)
    return [*word.doc[start + 1 : word.i + 1], *clause_from(word)]


def verb_of(pronoun: Token, form: re.Pattern[str]) -> Token | None:
    """The verb whose subject the pronoun would be, by its place."""
    doc, at = pronoun.doc, pronoun.i - 1 - (neighbour(pronoun, -1) in _FOCUS)
    before = doc[at] if at >= 0 and not starts_sentence(pronoun) else None
    if before is not None and is_verb(before, form) and before.pos_ != "ADP":
        return before
    clause = clause_from(pronoun)
    if not clause or (before is not None and before.tag_ == "APPR" and not opens_clause(before)):
        return None
    is_first = before is None or before.is_punct or before.lower_ in (*JOINING, "denn", "doch")
    if is_first or (before is not None and not opens_clause(before) and not _follows_opener(pronoun)):
        second = clause[min(len(clause) - 1, clause[0].lower_ in ("selbst", "alle"))]
        if is_verb(second, form) and (is_first or is_finite(second) or second.lower_ in AUXILIARIES):
            return second
        if not is_first or before is None or before.lower_ not in JOINING:
            return None
    return _closing_verb(clause, form)


def _follows_opener(pronoun: Token) -> bool:
    """As in "welche Musik Sie hören" and "wie alt Sie sind"."""
    words = [each for each in clause_around(pronoun) if each.i < pronoun.i and each.lower_ not in JOINING]
    opens = any(each.lower_.startswith(("wann", "welch", "wie", "was", "je", "desto", "umso")) for each in words[:2])
    return opens and not any(is_finite(each) or each.lower_ in SUBJECTS for each in words)


def _closing_verb(clause: Sequence[Token], form: re.Pattern[str]) -> Token | None:
    """The end of the first group of verbs. What follows that is an afterthought."""
    for word, following in zip(clause, [*clause[1:], None], strict=True):
        goes_on = following is not None and following.is_lower and (following.tag_[0] == "V" or following.text == "zu")
        if word.tag_[0] == "V" and word.is_lower and not goes_on and neighbour(word, -1) != "zu":
            return word if is_verb(word, form) else None
    return clause[-1] if is_verb(clause[-1], form) and clause[-1].tag_ != "ADJA" else None


def sharing_subject(verb: Token, pronoun: Token, form: re.Pattern[str]) -> Iterator[tuple[Token, bool]]:
    """The later verbs of "Sie kommen, zahlen und gehen", each with whether it is sure to be one."""
    is_last = verb.i > pronoun.i + 1 or (verb.i > pronoun.i > 0 and opens_clause(pronoun.nbor(-1)))
    takes_infinitive = not is_last and form is WITH_SIE and _TAKES_INFINITIVE.match(verb.lower_)
    is_direct = True
    for word in verb.doc[max(verb.i, pronoun.i) + 1 :]:
        if word.text[0] in ".!?;:":
            return
        if word.lower_ not in JOINING and word.text != ",":
            continue
        clause = clause_from(word)
        if not clause or clause[0].lower_ in JOINING:
            continue
        has_subject = any(each.lower_ in SUBJECTS or each.text == "Sie" for each in clause)
        if has_subject or opens_clause(clause[0]):
            if not opens_clause(clause[0]):
                return
            is_direct = False
            continue
        other = _closing_verb(clause, form) if is_last else clause[0]
        if other is None or not is_verb(other, form) or other.tag_[0] != "V" or other.tag_.endswith("IZU"):
            if any(map(is_finite, clause[1:2])) and not is_last:
                return
            continue
        if is_last and (word.text == "," or (is_finite(clause[0]) and other != clause[0])):
            return
        if takes_infinitive and len(clause) == 1:
            continue
        if is_last and _TAKES_INFINITIVE.match(other.lower_) and not _TAKES_INFINITIVE.match(verb.lower_):
            is_direct = False
        named = [each for each in children(other, "sb", "ep") if each in clause]
        yield other, form is WITH_DU or (is_direct and not named and neighbour(other, 1) != "sie")


def reflexives(pronoun: Token, verbs: Sequence[Token], *forms: str) -> Iterator[Token]:
    """Up to the next clause with a subject or a verb of its own."""
    for word in pronoun.doc[pronoun.i + 1 :]:
        if word.lower_ in forms:
            yield word
        elif (
            word.text[0] in ".!?;:"
            or word.lower_ in SUBJECTS
            or word.lower_ in _SUBORDINATING
            or (word not in verbs and (is_finite(word) or word.tag_ in ("KOUS", "PRELS", "PWS", "PWAV")))
        ):
            return


def reflexive_case(sich: Token) -> str | None:
    """ "dich" or "dir", if the words around it tell."""
    if sich.i and sich.nbor(-1).tag_ == "APPR":
        return "dir" if neighbour(sich, -1) in _DATIVE_PREPOSITIONS else "dich"
    words = " ".join(each.lower_ for each in clause_around(sich) if not each.is_punct)
    is_dative, is_accusative = _DATIVE_SIGNS.search(words), _ACCUSATIVE_SIGNS.search(words)
    if is_dative or is_accusative:
        return "dich" if is_accusative else "dir"
    objects = [each for each in children(sich.head, "oa") if each != sich and each.text != "Sie"]
    return "dir" if objects or neighbour(sich, -1) == "es" else "dich"


def is_in_infinitive(word: Token) -> bool:
    """As in "um sich zu waschen", whose subject only the English tells."""
    return any(each.tag_ in ("PTKZU", "VVIZU") for each in clause_from(word))


def own_verbs(verb: Token, pronoun: Token, form: re.Pattern[str], revision: Revision) -> list[Token]:
    others = dict(sharing_subject(verb, pronoun, form))
    revision.doubt(not all(others.values()))
    return [verb, *others]
