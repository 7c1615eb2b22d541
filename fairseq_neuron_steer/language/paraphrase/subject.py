"""The main subject made singular or plural, feminine or masculine."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fairseq_neuron_steer.language.paraphrase import syntax
from fairseq_neuron_steer.language.paraphrase.draft import Draft, Skip, capitalised, opens_sentence
from fairseq_neuron_steer.language.paraphrase.lexicon import noun_kind
from fairseq_neuron_steer.language.paraphrase.syntax import Agreement, child, children, finite_verb
from fairseq_neuron_steer.language.paraphrase.words import (
    forms,
    full_form,
    indefinite_article,
    lemmas,
    mid_sentence,
    verb_lemma,
    wordset,
)

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token

_PLURAL_PRONOUN = {"i": "we", "he": "they", "she": "they"}
_SINGULAR_PRONOUN = {"we": "I"}
_PLURAL_DETERMINER = {"the": "the", "this": "these", "that": "those", "a": "", "an": "", "another": "other", "no": "no"}
_SINGULAR_DETERMINER = {"the": "the", "these": "this", "those": "that", "no": "no"}
_HE_OR_SHE = wordset("he him his himself she her hers herself")
_THEY = wordset("they them their theirs themselves")
_IT = wordset("it its itself")
_FIRST_PERSON = wordset("i me my mine myself we us our ours ourselves")
_NEEDS_SEVERAL = wordset("all both each together other another respectively among between alike")
_QUANTIFIERS = wordset("many several few fewer most more various numerous multiple such only single same different")
_NO_OTHER_NUMBER = wordset(
    "number lot couple majority rest total percent half kind sort type thing fact world sun moon earth sky public "
    "police media data news means series clothes goods thanks arms glasses pants trousers scissors savings earnings "
    "authorities troops forces odds jeans hundreds thousands millions dozens others lots clothing equipment "
    "furniture software luggage baggage staff youth press military"
)
_GENDERED = wordset("male female woman women man men lady mr mr. mrs mrs. ms ms. pregnant")
_CLASSIFYING = ("ical", "ial", "onal", "legal", "ary", "public", "prime", "chief", "foreign", "civil")


def to_plural(doc: Doc) -> str:
    return _renumbered(doc, plural=True)


def to_singular(doc: Doc) -> str:
    return _renumbered(doc, plural=False)


def to_feminine(doc: Doc) -> str:
    return _gendered(doc, "female")


def to_masculine(doc: Doc) -> str:
    return _gendered(doc, "male")


def _main_subject(doc: Doc) -> Token:
    root, *more = syntax.roots(doc)
    if more:
        raise Skip("more than one sentence")
    subjects = children(root, *syntax.SUBJECTS)
    if len(subjects) != 1 or finite_verb(root).tag_ not in syntax.FINITE_TAGS:
        raise Skip("no finite main verb with a subject")
    subject = subjects[0]
    if child(subject, "conj"):
        raise Skip("coordination")
    is_title = subject.tag_ != "PRP" and subject.is_title and not opens_sentence(subject)
    if child(subject, "appos") or subject.tag_ in {"NNP", "NNPS"} or is_title:
        raise Skip("the subject is named")
    if subject.i > root.i and root.i and root.nbor(-1).text == "," and subject.tag_ == "PRP":
        raise Skip("unusual word order")  # the parser took a tag question for the main clause
    return subject


def _noun_lemma(noun: Token) -> str:
    known = lemmas(noun.lower_, "NOUN")
    if noun.lower_ == "people":
        return "person"
    return noun.lemma_.lower() if noun.lemma_.lower() in known or not known else known[0]


def _renumbered(doc: Doc, plural: bool) -> str:
    subject = _main_subject(doc)
    if (syntax.agreement(subject) == "plural") == plural:
        raise Skip("already plural" if plural else "already singular")
    draft = Draft(doc)
    number: Agreement = "plural" if plural else "singular"
    if subject.tag_ == "PRP":
        pronoun = (_PLURAL_PRONOUN if plural else _SINGULAR_PRONOUN).get(subject.lower_)
        if pronoun is None:
            raise Skip("the subject has no other number")
        draft.respell(subject, pronoun)
        number = "I" if pronoun == "I" else number
    else:
        _renumber_noun(subject, plural, draft)
    _refuse_dependants(subject, plural)
    for verb in doc:
        if verb.pos_ in {"VERB", "AUX"} and verb.dep_ not in syntax.AUXILIARIES and syntax.subject_of(verb) == subject:
            _agree(verb, subject, number, draft)
    return draft.text()


def _renumber_noun(noun: Token, plural: bool, draft: Draft) -> None:
    lemma = _noun_lemma(noun)
    plurals = forms(lemma, "NNS")
    determiner = child(noun, "det")
    if noun.tag_ not in {"NN", "NNS"} or not plurals or plurals[0] == lemma or noun.lower_ in _NO_OTHER_NUMBER:
        raise Skip("the subject has no other number")
    if noun.lower_ not in ([lemma] if plural else plurals):
        raise Skip("unsure of the subject's number")
    if child(noun, "nummod", "predet", "quantmod") or any(each.lower_ in _QUANTIFIERS for each in noun.lefts):
        raise Skip("the subject is counted")
    has_article = determiner is not None and determiner.lower_ in {"a", "an", "another"}
    if (has_article or noun.lower_ == "people") and any(
        each.lower_ == "of" and child(each, "pobj") for each in noun.rights
    ):
        raise Skip("the subject is counted")  # "a handful of voters"
    is_countable = has_article or lemma not in plurals or noun_kind(lemma) is not None
    is_bare = determiner is None and not child(noun, "poss")
    if (plural and (is_bare or not is_countable)) or (is_bare and not is_countable):
        raise Skip("the subject may be a mass noun")
    draft.respell(noun, plurals[0] if plural else lemma)
    if determiner is not None:
        replacement = (_PLURAL_DETERMINER if plural else _SINGULAR_DETERMINER).get(determiner.lower_)
        if replacement is None:
            raise Skip("the subject is counted")
        draft.respell(determiner, replacement)
        if not replacement and determiner.i < noun.i and opens_sentence(determiner):
            draft[determiner.nbor()] = capitalised(draft[determiner.nbor()])
    elif is_bare:
        first = noun.left_edge
        if first.pos_ not in {"NOUN", "ADJ", "PROPN", "VERB"} or first.tag_ in {"JJR", "JJS"}:
            raise Skip("the subject is counted")
        word = _unopened(first, draft)
        _put_before(first, "another" if first.lower_ == "other" else f"{indefinite_article(word)} {word}", draft)


def _unopened(token: Token, draft: Draft) -> str:
    """The word as it now stands, without a capital that it owes to opening the sentence."""
    return draft[token].lower() if opens_sentence(token) and mid_sentence(token) != token.text else draft[token]


def _put_before(token: Token, text: str, draft: Draft) -> None:
    draft[token] = capitalised(text) if opens_sentence(token) and token.text[0].isupper() else text


def _refuse_dependants(subject: Token, plural: bool) -> None:
    """Skip where another word, verbs aside, may have to change with the subject."""
    if subject.lower_ in _FIRST_PERSON:
        echoes = _FIRST_PERSON
    elif not plural:
        echoes = _THEY
    elif subject.tag_ == "PRP" or noun_kind(_noun_lemma(subject)) in {"person", "man or woman"}:
        echoes = _HE_OR_SHE
    else:
        echoes = _IT | _HE_OR_SHE if noun_kind(_noun_lemma(subject)) is None else _IT
    others = [token for token in subject.doc if token != subject]
    if any(token.lower_ in echoes for token in others):
        raise Skip("a pronoun may refer to the subject")
    if not plural and any(token.lower_ in _NEEDS_SEVERAL and token.head != subject for token in others):
        raise Skip("the sentence needs several subjects")
    if any(token.dep_ in {"appos", "advmod", "det"} and token.lower_ in {"all", "both"} for token in subject.rights):
        raise Skip("the sentence needs several subjects")
    if subject.head.lemma_ == "be" and any(
        each.i > subject.head.i for each in children(subject.head, "ccomp", "xcomp")
    ):
        raise Skip("a noun or clause is said of the subject")
    for token in others:
        is_predicate = token.dep_ in {"attr", "oprd"} or (token.dep_ == "pobj" and token.head.lower_ in {"as", "like"})
        if is_predicate and token.pos_ in {"NOUN", "PROPN", "NUM", "PRON"}:
            raise Skip("a noun or clause is said of the subject")


def _agree(verb: Token, subject: Token, number: Agreement, draft: Draft) -> None:
    finite = finite_verb(verb)
    # In "the dogs bark and run", the tagger often takes the second verb for an infinitive.
    is_second_verb = verb.dep_ == "conj" and finite.tag_ == "VB" and finite_verb(verb.head) == verb.head
    if finite.tag_ not in {"VBZ", "VBP", "VBD"} and not (is_second_verb and verb.head.tag_ in {"VBZ", "VBP"}):
        return
    word, lemma = full_form(finite), verb_lemma(finite)
    past = finite.tag_ == "VBD"
    if past and lemma != "be":
        return
    if word != syntax.conjugate(lemma, past, syntax.agreement(subject)):
        raise Skip("unsure of the subject's number")
    form = syntax.conjugate(lemma, past, number)
    if form == "am" and finite.doc[finite.i + 1 : finite.i + 2].text in {"n't", "n’t"}:
        if finite.i < subject.i:
            raise Skip("unusual word order")
        draft[finite.nbor()] = "not"
    if form != word:
        draft.respell(finite, form)


def _gendered(doc: Doc, adjective: str) -> str:
    subject = _main_subject(doc)
    predicate = child(subject.head, "attr")
    describes_speaker = predicate is not None and subject.lower_ in {"i", "we", "you"}  # "I am a teacher"
    person = predicate if predicate is not None and describes_speaker else subject
    if person.tag_ not in {"NN", "NNS"} or noun_kind(_noun_lemma(person)) != "person":
        raise Skip("the subject is not a person of open gender")
    is_named = predicate is not None and (predicate.pos_ == "PROPN" or noun_kind(predicate.lemma_) == "man or woman")
    has_pronoun = person.tag_ == "NN" and not describes_speaker and any(token.lower_ in _HE_OR_SHE for token in doc)
    if is_named or has_pronoun or any(each.lower_ in _GENDERED for each in person.subtree):
        raise Skip("the sentence may give the gender already")
    first = _start_of_title(person)
    if first.i and not first.nbor(-1).whitespace_ and not first.nbor(-1).is_quote:
        raise Skip("the subject is not a person of open gender")
    draft = Draft(doc)
    _put_before(first, f"{adjective} {_unopened(first, draft)}", draft)
    if first.i and first.nbor(-1).lower_ == "an":
        draft.respell(first.nbor(-1), "a")
    return draft.text()


def _start_of_title(noun: Token) -> Token:
    """Where "female" goes: before all of "police officer" or "political analyst", but after "young"."""
    first = noun
    for modifier in reversed(list(noun.lefts)):
        classifies = modifier.dep_ == "amod" and modifier.lower_.endswith(_CLASSIFYING) and not modifier.n_lefts
        if modifier.dep_ != "compound" and not classifies:
            break
        first = modifier.left_edge
    return first
