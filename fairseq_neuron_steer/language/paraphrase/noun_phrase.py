"""Adverbial clause to noun phrase. Step numbers are those of the paper's table 3."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.paraphrase import clauses, syntax
from fairseq_neuron_steer.language.paraphrase.clauses import Clause
from fairseq_neuron_steer.language.paraphrase.draft import Draft, Skip, joined
from fairseq_neuron_steer.language.paraphrase.lexicon import Nominalisations
from fairseq_neuron_steer.language.paraphrase.questions import GAP, Asking, best_word, likeliest
from fairseq_neuron_steer.language.paraphrase.syntax import child, children, extent, previous
from fairseq_neuron_steer.language.paraphrase.words import (
    POSSESSIVE_FORM,
    adjective_of,
    inflect,
    possessive,
    verb_lemma,
    wordset,
)

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

# The paper's sets, without the words that change the meaning ("without") or cannot join a noun to its object ("but").
_TEMPORAL_PREPOSITIONS = ("at", "during", "upon", "with")
_OBJECT_PREPOSITIONS = ("of", "about", "against", "at", "for", "from", "in", "into", "on", "over", "to", "with")
_KEEPS_ITS_INFINITIVE = wordset("agree attempt decide fail intend offer promise refuse threaten")
_IMPERSONAL = wordset("rain snow seem appear come become get turn look take")
# Their nouns do not carry the verb's many meanings: "his taking", "her turn".
_LIGHT_VERBS = wordset("come get give go head hit keep look make put run say see set take tell turn")
_NOUNS_TRIED = 2
# A gerund with a bare object is a word shorter and nearly always likelier, but a noun is what is wanted.
_GERUND_HANDICAP = 7.0
_BARE_VERB_HANDICAP = 6.0  # "for use of" is good, but most such nouns are not: "for make of"
_UNUSUAL_LINK_HANDICAP = 1.0


@dataclass(frozen=True)
class _Wording:
    """The open choices. One of them may be a GAP for BERT to fill."""

    preposition: str
    noun: str
    link: str = ""
    # A gerund that keeps its verb's objects and adverbs: "for quickly reading it".
    is_verbal: bool = False


def to_noun_phrase(doc: Doc, nouns: Nominalisations) -> Asking:
    """The sentence with its first clause that allows it turned into a noun phrase."""
    reasons, without_noun = [], []
    for marker, verb in clauses.candidates(doc):
        try:
            clause = yield from clauses.typed(marker, verb)
            if verb_lemma(verb) == "have" and clause.kind == "cause":
                return _possession(clause)
            if own := _nouns(clause, nouns):
                return (yield from _action(clause, own))
            # "Before his leaving" is English, and "during his being told" hardly is.
            if marker.lower_ not in {"before", "after", "because"} or child(verb, "auxpass"):
                raise Skip("no noun for the verb")
            without_noun.append(clause)
        except Skip as reason:
            reasons.append(reason)
    for clause in without_noun:
        try:
            return (yield from _action(clause, [_gerund(clause.verb)], is_verbal=True))
        except Skip as reason:
            reasons.append(reason)
    raise reasons[0]


def _possession(clause: Clause) -> str:
    """Turns "because she had a problem" into "because of her problem"."""
    verb = clause.verb
    owned = child(verb, "dobj")
    if owned is None or owned.pos_ not in {"NOUN", "PROPN"} or child(owned, "poss") or child(verb, "xcomp", "ccomp"):
        raise Skip("nothing is possessed")
    draft = Draft(verb.doc)
    subject_start, subject_end = extent(_subject(clause))
    determiners = children(owned, "det", "predet")
    start = owned.left_edge
    if start.lower_ in {"more", "less", "fewer", "such", "so", "too", "much"} or owned.lower_ in {"lot", "lots"}:
        raise Skip("nothing is possessed")
    lacking = any(each.lower_ == "no" for each in determiners) or _is_negated(verb)
    owner = _owner(clause, draft)
    if owner is None:
        raise Skip("the subject has no possessive form")
    draft.remove([*verb.doc[subject_end : start.i], *determiners])  # steps 3 and 4
    draft.replace(subject_start, subject_end, joined(owner, "lack of" if lacking else ""))  # steps 5 and 7
    draft.respell(clause.marker, "because of")  # step 6
    return draft.text()


def _action(clause: Clause, nouns: list[str], is_verbal: bool = False) -> Asking:
    marker, verb = clause.marker, clause.verb
    gerund = _gerund(verb)
    preposition = {"purpose": "for", "cause": "because of", "temporal": marker.lower_}[clause.kind]
    is_open = preposition in {"as", "while", "when"}
    direct = child(verb, "dobj")
    needs_link = direct is not None and not syntax.is_reflexive(direct)
    wordings = []
    for noun in nouns:
        wording = _Wording(
            "during" if is_open else preposition,
            noun,
            is_verbal=is_verbal or (noun == gerund and clause.kind == "purpose"),
        )
        if not needs_link or wording.is_verbal:
            wordings.append(wording)
            continue
        link = yield from best_word(_worded(clause, replace(wording, link=GAP)), _OBJECT_PREPOSITIONS)  # step 7
        # Only a gerund can do without a preposition.
        wordings += [replace(wording, link=link), replace(wording, link="" if noun == gerund else "of")]
    by_sentence = {_worded(clause, wording): wording for wording in wordings}
    handicaps = {text: _handicap(each, verb) for text, each in by_sentence.items()}
    wording = by_sentence[(yield from likeliest(handicaps))]
    if is_open:  # step 6
        # "When" names a moment, unless the noun itself takes time: "at their call", "during their meeting".
        lasts = marker.lower_ != "when" or wording.noun == gerund
        options = tuple(each for each in _TEMPORAL_PREPOSITIONS if lasts or each != "during")
        best = yield from best_word(_worded(clause, replace(wording, preposition=GAP)), options)
        wording = replace(wording, preposition=best)
    return _worded(clause, wording)


def _gerund(verb: Token) -> str:
    return verb.text if child(verb, "auxpass") else inflect(verb_lemma(verb), "VBG")


def _handicap(wording: _Wording, verb: Token) -> float:
    lemma = verb_lemma(verb)
    for_noun = {inflect(lemma, "VBG"): _GERUND_HANDICAP, lemma: _BARE_VERB_HANDICAP}.get(wording.noun, 0)
    return for_noun + (0 if wording.link in {"", "of"} else _UNUSUAL_LINK_HANDICAP)


def _nouns(clause: Clause, nouns: Nominalisations) -> list[str]:
    """Step 4: the nouns among which GPT-2 chooses. A purpose can always fall back on the gerund."""
    verb = clause.verb
    lemma = verb_lemma(verb)
    gerund = _gerund(verb)
    takes_more = child(verb, "ccomp", "oprd", "acomp", "attr", "dative") or (
        child(verb, "xcomp") and lemma not in _KEEPS_ITS_INFINITIVE
    )
    listed = [] if takes_more or child(verb, "prt") else list(nouns[lemma])
    direct = child(verb, "dobj")
    if listed and listed[0] != lemma:
        listed = [noun for noun in listed if noun != lemma]
    if clause.kind == "purpose":
        is_awkward = (direct is not None and direct.tag_ == "PRP") or not all(map(adjective_of, _adverbs(verb)))
        is_awkward = is_awkward or bool(child(verb, "auxpass", "neg") or clauses.joined_verbs(verb))
        return [gerund] if is_awkward else list(dict.fromkeys([*listed[:1], gerund]))
    if child(verb, "auxpass"):
        listed = [noun for noun in listed[:1] if noun != inflect(lemma, "VBG")]
    return [] if lemma in _LIGHT_VERBS else listed[:_NOUNS_TRIED]


def _worded(clause: Clause, wording: _Wording) -> str:
    marker, verb = clause.marker, clause.verb
    doc, draft = verb.doc, Draft(verb.doc)
    noun = wording.noun
    direct = child(verb, "dobj")
    is_verbal = wording.is_verbal
    if direct is not None and syntax.is_reflexive(direct) and not is_verbal:
        draft.remove([direct])
        noun = f"self {noun}"
    elif direct is not None and wording.link:
        if direct.i < verb.i:
            raise Skip("unusual word order")
        first = doc[extent(direct)[0]]
        draft[first] = f"{wording.link} {first.text}"
    if not is_verbal:
        adverbs = _adverbs(verb)
        draft.remove(adverbs)
        noun = joined(*(adjective_of(each) or "" for each in adverbs), noun)
    draft[verb] = noun
    if clause.kind == "purpose":
        if (passive := child(verb, "auxpass")) is not None:
            draft[passive] = "being"
        for other in clauses.joined_verbs(verb):
            draft[other] = _gerund(other)
            draft.remove(each for each in other.lefts if each.tag_ == "TO")
        opening = doc[marker.i - 2] if clauses.is_in_order_to(marker) else marker
        draft.remove(doc[opening.i : marker.i + 1])
        draft.respell(opening, wording.preposition)
    else:
        draft.respell(marker, wording.preposition)
        _attach_subject(clause, draft, is_verbal)
    return draft.text()


def _attach_subject(clause: Clause, draft: Draft, is_verbal: bool) -> None:
    """Steps 3 and 5: "her arrival", or "the arrival of the train from Leeds" where 's would be clumsy."""
    verb = clause.verb
    start, end = extent(_subject(clause))
    negated = _is_negated(verb)
    if negated and clause.kind != "cause":
        raise Skip("the clause is negated")
    between = verb.doc[end : verb.i]
    if any(draft[each] and each.dep_ not in {*syntax.AUXILIARIES, "neg"} for each in between):
        raise Skip("words stand between the subject and the verb")
    noun = joined(("not" if is_verbal else "lack of") if negated else "", draft[verb])
    owner = _owner(clause, draft)
    if owner is None and (negated or is_verbal or child(verb, "dobj")):
        raise Skip("the subject has no possessive form")
    draft.replace(start, verb.i + 1, f"{owner} {noun}" if owner else f"the {noun} of {draft.text(start, end)}")


def _subject(clause: Clause) -> Token:
    subject = children(clause.verb, *syntax.SUBJECTS)[-1]
    is_dummy = subject.lower_ == "it" and verb_lemma(clause.verb) in _IMPERSONAL
    if is_dummy or (subject.pos_ not in {"NOUN", "PROPN"} and subject.lower_ not in POSSESSIVE_FORM):
        raise Skip("the subject has no possessive form")
    if any(each.lower_ in {"no", "neither", "few"} for each in subject.lefts):
        raise Skip("the clause is negated")
    return subject


def _owner(clause: Clause, draft: Draft) -> str | None:
    """The subject as a possessive, if it ends in its own noun."""
    subject = _subject(clause)
    start, end = extent(subject)
    if subject.lower_ in POSSESSIVE_FORM and subject.tag_ == "PRP":
        if end - start > 1:
            raise Skip("the subject has no possessive form")
        return POSSESSIVE_FORM[subject.lower_]
    last = subject.doc[end - 1]
    if last != subject and last not in subject.conjuncts:
        return None
    return possessive(draft.text(start, end))


def _adverbs(verb: Token) -> list[Token]:
    """Those that go before the noun as adjectives: "arrived suddenly" is a "sudden arrival"."""
    adverbs = [each for each in children(verb, "advmod") if abs(each.i - verb.i) == 1 and not each.n_lefts]
    return [each for each in adverbs if adjective_of(each) or (each.i < verb.i and previous(each).tag_ == "TO")]


def _is_negated(verb: Token) -> bool:
    return child(verb, "neg") is not None
