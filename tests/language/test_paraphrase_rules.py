"""Each rule on sentences whose right paraphrase is known: the paper's examples first."""

import itertools
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.tables import read_columns
from fairseq_neuron_steer.language.paraphrase import TARGETS, engine, models, paraphrase, voice
from fairseq_neuron_steer.language.paraphrase.words import indefinite_article
from fairseq_neuron_steer.language.pipelines import load_pipeline
from tests.support import public_data

RULE_ONLY = [to for to in TARGETS if to not in ("passive", "noun-phrase")]


def outcome(sentence, to):
    (result,) = paraphrase([sentence], to)
    return result.paraphrase or result.skipped


@pytest.mark.parametrize(
    ("active", "passive"),
    [
        ("She took the book", "The book was taken by her"),
        ("He can't take the book.", "The book could not be taken by him."),
        ("He took his time", "His time was taken by him"),
    ],
)
def test_the_papers_passives_come_out_as_printed(active, passive):
    assert outcome(active, "passive") == passive


@pytest.mark.parametrize(
    ("active", "passive"),
    [
        ("They saw me.", "I was seen by them."),
        ("She dialed the number.", "The number was dialed by her."),
        ("I like them.", "They are liked by me."),
        ("The dog chases the cats.", "The cats are chased by the dog."),
        ("We may sell the house.", "The house might be sold by us."),
        ("You must sign the form.", "The form must be signed by you."),
        ("She won't open the door.", "The door will not be opened by her."),
        ("They didn't invite us.", "We were not invited by them."),
        ("She never reads novels.", "Novels are never read by her."),
        ("We didn't see anything.", "Nothing was seen by us."),
        ("He's painting the walls.", "The walls are being painted by him."),
        ("They've finished the report.", "The report has been finished by them."),
        ("The board will probably reject the plan.", "The plan will probably be rejected by the board."),
        ("The staff will carefully check the bags.", "The bags will be carefully checked by the staff."),
        ("She turned the lights off.", "The lights were turned off by her."),
        ("He gave her the keys.", "The keys were given to her by him."),
        ("He put the cup on the table.", "The cup was put by him on the table."),
        ("Yesterday, Maria sold my wife's car.", "Yesterday, my wife's car was sold by Maria."),
        ("American voters chose a well-known actor.", "A well-known actor was chosen by American voters."),
        ('"The storm destroyed half of the houses."', '"Half of the houses were destroyed by the storm."'),
        ("We visited the castle, which stands on a hill.", "The castle, which stands on a hill, was visited by us."),
        ("She said that the boy broke the window.", "She said that the window was broken by the boy."),
    ],
)
def test_a_passive_has_the_right_case_agreement_and_spacing(active, passive):
    assert outcome(active, "passive") == passive


@pytest.mark.parametrize(
    ("sentence", "reason"),
    [
        ("Did she take the book?", "question"),
        ("Who took the book?", "question"),
        ("She took the book and left the room.", "coordination"),
        ("Tom and Mary took the book.", "coordination"),
        ("She was given the book.", "already passive"),
        ("She wants to take the book.", "infinitive"),
        ("She sleeps.", "no subject with a direct object"),
        ("She hurt herself.", "reflexive object"),
        ("I have a car.", "the verb has no passive"),
        ("She has been reading the book.", "perfect progressive"),
    ],
)
def test_a_sentence_with_no_good_passive_is_skipped_with_its_reason(sentence, reason):
    assert outcome(sentence, "passive") == reason


def test_passives_match_the_authors_on_their_dev_pairs():
    actives, theirs = read_columns(
        public_data("minimal_paraphrases/active_passive.dev.tsv"), ["sentence", "paraphrase"]
    )
    ours = [result.paraphrase or "" for result in paraphrase(actives, "passive")]
    equal = ["".join(a.lower().split()) == "".join(b.lower().split()) for a, b in zip(ours, theirs, strict=True)]
    assert sum(map(bool, ours)) >= 0.9 * len(actives)
    assert sum(equal) >= 0.7 * len(actives)


@pytest.mark.parametrize(
    ("present", "past"),
    [
        ("The cat sits on the mat and watches the birds.", "The cat sat on the mat and watched the birds."),
        ("I am sure that they know the answer.", "I was sure that they knew the answer."),
        ("She says she will come.", "She said she would come."),
        ("He thinks that we can't swim.", "He thought that we couldn't swim."),
        ("There are two men who don't agree.", "There were two men who didn't agree."),
        ("Does she live here?", "Did she live here?"),
        ("The bridge has collapsed.", "The bridge had collapsed."),
    ],
)
def test_tense_changes_through_the_sentence_and_back(present, past):
    assert outcome(present, "past") == past
    assert outcome(past, "present") == present


@pytest.mark.parametrize(
    ("singular", "plural"),
    [
        ("The child is playing outside.", "The children are playing outside."),
        ("This book costs ten dollars.", "These books cost ten dollars."),
        ("An old engineer was waiting.", "Old engineers were waiting."),
        ("The woman who lives here doesn't drive.", "The women who live here don't drive."),
        ("The dog barks and runs away.", "The dogs bark and run away."),
        ("I am tired.", "We are tired."),
    ],
)
def test_the_subject_changes_number_with_its_determiner_and_verbs(singular, plural):
    assert outcome(singular, "plural") == plural
    assert outcome(plural, "singular") == singular


@pytest.mark.parametrize(
    ("sentence", "marked"),
    [
        ("The teacher opened the window.", "The {} teacher opened the window."),
        ("An engineer fixed the pump.", "A {} engineer fixed the pump."),
        ("The young police officer smiled.", "The young {} police officer smiled."),
        ("Doctors recommend rest.", "{} doctors recommend rest."),
        ("I am a student.", "I am a {} student."),
    ],
)
def test_a_person_of_open_gender_is_marked(sentence, marked):
    for to, word in [("feminine", "female"), ("masculine", "male")]:
        assert outcome(sentence, to) == marked.format(word.title() if marked.startswith("{") else word)


@pytest.mark.parametrize(
    ("sentence", "to", "reason"),
    [
        ("She left.", "past", "already past"),
        ("She left two days ago.", "present", "a word ties the sentence to its tense"),
        ("Close the door.", "past", "no finite main verb with a subject"),
        ("He says that we must leave.", "past", "a modal has no form in that tense"),
        ("The boy lost his hat.", "plural", "a pronoun may refer to the subject"),
        ("The man is a doctor.", "plural", "a noun or clause is said of the subject"),
        ("The information is wrong.", "plural", "the subject may be a mass noun"),
        ("Three dogs barked.", "singular", "the subject is counted"),
        ("The boys helped each other.", "singular", "the sentence needs several subjects"),
        ("The king opened the window.", "feminine", "the subject is not a person of open gender"),
        ("The computer crashed.", "feminine", "the subject is not a person of open gender"),
        ("The teacher opened his bag.", "feminine", "the sentence may give the gender already"),
    ],
)
def test_a_change_that_would_break_the_sentence_is_skipped(sentence, to, reason):
    assert outcome(sentence, to) == reason


@pytest.mark.parametrize("phrase", ["an hour", "a user", "an uncle", "a European", "an FBI agent", "an 80-year-old"])
def test_the_article_follows_the_sound(phrase):
    article, word = phrase.split()[:2]
    assert indefinite_article(word) == article


@pytest.mark.parametrize(
    "mark", ["- ", "• ", "— ", "* ", "-", "•", "> ", "✅ ", "- [x] ", "1. ", "2) ", "(a) ", "iv. "]
)
def test_the_mark_of_a_list_stays_in_front(mark):
    assert outcome(f"{mark}She took the book.", "passive") == f"{mark}The book was taken by her."
    assert outcome(f"{mark}An old engineer was waiting.", "plural") == f"{mark}Old engineers were waiting."


@pytest.mark.parametrize("subject", ["A. Smith", "5 men", "2.5 million people", "$ 5", "-5 degrees"])
def test_the_start_of_a_subject_is_not_taken_for_a_mark(subject):
    assert engine._split_mark(f"{subject} changed the plan.")[0] == ""


@pytest.mark.parametrize("to", TARGETS)
def test_a_line_of_nothing_but_marks_is_skipped(to):
    assert all(result.skipped for result in paraphrase(["a. -", "[x] •"], to))


def test_a_fault_in_a_rule_is_not_passed_off_as_a_skipped_line(monkeypatch):
    monkeypatch.setattr(voice, "to_passive", lambda doc: doc[len(doc)])
    with pytest.raises(IndexError):
        outcome("She took the book.", "passive")


@pytest.mark.parametrize(
    ("to", "parse"),
    [
        ("passive", "Only|RB|4|advmod dogs|NNS|2|nsubj bit|VBD|2|ROOT me|PRP|2|dobj here|RB|3|advmod"),
        ("passive", "Only|RB|3|advmod men|NNS|4|nsubj ,|,|1|punct here|RB|1|advmod bit|VBD|4|ROOT me|PRP|4|dobj"),
        ("plural", "dog|NN|1|nsubj barks|VBZ|1|ROOT .|.|1|punct A|DT|0|det"),
    ],
)
def test_no_rule_looks_past_the_ends_of_a_wrong_parse(to, parse):
    """Each word has its tag, head and relation."""
    words, tags, heads, relations = map(list, zip(*(word.split("|") for word in parse.split()), strict=True))
    classes = ["VERB" if tag.startswith("V") else "PUNCT" if tag in ",." else "NOUN" for tag in tags]
    parser = load_pipeline("en", exclude=["ner"])
    doc = Doc(parser.vocab, words, tags=tags, pos=classes, heads=list(map(int, heads)), deps=relations)
    (result,) = engine._convert([doc.text], engine._rule(to, None), mock.Mock(pipe=lambda *_, **__: [doc]))
    assert (result.paraphrase is None) != (result.skipped is None)


WORDS = "She I it the a dogs took has is can n't 's not to because when by her give and up 5 é 😀".split()  # noqa: SIM905
PIECES = st.sampled_from([*WORDS, *"\"'(),.:?-•“”\t", "</s>", "[MASK]"]) | st.text(max_size=3)
NOISE = st.lists(PIECES, max_size=3).map(" ".join)
# Noise alone is skipped at once. Between the phrases of a sentence, it reaches the code that rewrites.
PHRASES = [["A teacher", "The old doctors", "She"], ["took", "has sold", "give"], ["a book", "it before we arrived"]]
LINES = st.tuples(*(part for options in PHRASES for part in (NOISE, st.sampled_from(options))), NOISE).map(" ".join)


@pytest.mark.parametrize("to", TARGETS)
def test_any_line_gives_a_changed_sentence_or_a_reason(to, monkeypatch):
    monkeypatch.setattr(models, "answer", lambda questions: [0] * len(questions))
    seen = []

    @settings(max_examples=20)
    @given(st.lists(LINES | NOISE, min_size=20, max_size=20))
    @example([" ".join(parts) for parts in itertools.product(*PHRASES)])
    def check(lines):
        results = list(paraphrase(lines, to))
        assert [result.sentence for result in results] == [line.strip() for line in lines]
        assert all((result.paraphrase is None) != (result.skipped is None) for result in results)
        assert all(result.paraphrase != result.sentence for result in results)
        seen.extend(results)

    check()
    assert any(result.paraphrase for result in seen)


@pytest.mark.parametrize("to", ["passive", *RULE_ONLY])
def test_no_language_model_is_loaded_unless_a_rule_asks(to, monkeypatch):
    for loader in ("_load_bert", "load_gpt2"):
        monkeypatch.setattr(models, loader, lambda **_: pytest.fail("a model was loaded"))
    lines = ["The teacher gave her the book.", "The teachers open the window.", "The dog barked."]
    assert any(result.paraphrase for result in paraphrase(lines, to))


def test_results_arrive_before_the_input_ends():
    def endless():
        for number in range(2000):
            yield "" if number else "She took the book."
        pytest.fail("the whole input was read")

    assert next(paraphrase(endless())).paraphrase == "The book was taken by her."


def test_the_shared_parser_keeps_no_words_and_still_works():
    sentence = "The children were running over the Zorblattish hills."
    list(paraphrase([sentence]))
    parser = load_pipeline("en", exclude=["ner"])
    assert "Zorblattish" not in parser.vocab.strings
    words = {token.text: (token.lemma_, str(token.morph)) for token in parser(sentence)}
    assert words["children"] == ("child", "Number=Plur")
    assert words["running"] == ("run", "Aspect=Prog|Tense=Pres|VerbForm=Part")


def test_wrong_arguments_are_refused_before_any_line_is_read():
    with pytest.raises(UserError, match="choose one of passive"):
        paraphrase([], "polite")
    with pytest.raises(UserError, match="in a list"):
        paraphrase("She took the book.")
    with pytest.raises(UserError, match="only noun-phrase"):
        paraphrase([], "passive", amr="list.txt")


@pytest.mark.parametrize(
    ("sentence", "to", "wanted"),
    [
        ("She sold the house.", "future", "She will sell the house."),
        ("He isn't at home.", "future", "He won't be at home."),
        ("The house has been sold.", "future", "The house will be sold."),
        ("Are the eggs fresh?", "future", "Will the eggs be fresh?"),
        ("Does she like jazz?", "future", "Will she like jazz?"),
        ("We left when the bell rang.", "future", "We will leave when the bell rings."),
        ("I'll call you.", "future", "already future"),
        ("She sold the house.", "negative", "She did not sell the house."),
        ("We can swim here.", "negative", "We cannot swim here."),
        ("Nobody came.", "negative", "already negative"),
        ("The dog chases Tom.", "question", "Does the dog chase Tom?"),
        ("I have sold the house.", "question", "Have I sold the house?"),
        ("There is a bank nearby.", "question", "Is there a bank nearby?"),
    ],
)
def test_future_negative_and_question(sentence, to, wanted):
    assert outcome(sentence, to) == wanted
