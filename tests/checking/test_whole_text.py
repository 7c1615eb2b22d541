"""Splitting, stand-ins and completion, with no model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_neuron_steer.checking.splitting import sentence_bounds
from fairseq_neuron_steer.checking.standins import Protected, unspellable_spans
from fairseq_neuron_steer.checking.unknown import Completer
from fairseq_neuron_steer.text.placeholders import protected_spans

CARRIED = [
    *["{name}", "{{user.name}}", "${total}", "%(count)s", "%1$s", "%.2f", "%d", "<b>", "</b>", "<br/>", "[7]", "&amp;"],
    *['<a href="/x y">', "https://example.org/a?b=1", "me@example.org", r"C:\Users\me\a.txt", "/etc/app/a", "max_size"],
    *[r"C:\Program Files\a.exe", "/Library/App Support/x", "example.com/help"],
    *["Dvořák", "東京", "😀", "👩‍💻", "<unk>"],
]
texts = st.lists(
    st.sampled_from([*CARRIED, "Open", "it", "now.", "Dr.", "1.", '"Why?"', "(Go.)", "50%", "x"]), min_size=1
)


def protect(text):
    spans = protected_spans(text)
    return Protected(text, [*spans, *unspellable_spans(text, spans, str.isascii)])


def split(text):
    return [text[start:end] for start, end in sentence_bounds(text, protected_spans(text), "en")]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mrs. Ray paid $2.75 on Feb. 3, e.g. to Prof. Kim."],
        ['He said: "I came.', 'I saw."', "Then he left."],
        ['"Why?" she asked.', "“No idea.”"],
        ["1. Open the app.", "2. Tap the icon."],
        ["<p>It is locked.</p>", "<p>Call us.</p>"],
        ["It is done.", "{user} has left.", "See www.example.org/a.b for more."],
        ["that was it.", "and then we left!", "😀 Bye."],
    ],
)
def test_a_line_is_split_into_its_sentences(sentences):
    assert split(" ".join(sentences)) == sentences


@given(texts)
def test_splitting_loses_nothing_and_cuts_no_placeholder(words):
    text = " ".join(words)
    assert " ".join(split(text)) == text
    assert sum(len(protected_spans(sentence)) for sentence in split(text)) == len(protected_spans(text))


@pytest.mark.parametrize("value", CARRIED)
def test_the_model_reads_a_stand_in(value):
    assert protect(f"See {value}, please.").text == "See [1], please."


@pytest.mark.parametrize("text", ["It is 50% off, and/or 3 < 4 > 2.", "A 100%sure win on 1/2/2020 at 5:30."])
def test_ordinary_signs_are_left_to_the_model(text):
    assert protect(text).text == text


@given(texts, st.sampled_from([" ", ""]))
def test_a_copy_is_restored_whole(words, between):
    text = between.join(words)
    protected = protect(text)
    assert protected.text.isascii() and not list(protected.faults(protected.text))
    assert protected.restored(protected.text) == text
    assert all(protected.text[protected.position(at)] in (letter, "[") for at, letter in enumerate(text))


@pytest.mark.parametrize(
    ("source", "translation", "fault"),
    [
        ("Hi {a} and {b}", "Hallo [2] und [1]", None),
        ("Hi {a} and {b}", "Hallo [1]", "{b} is lost"),
        ("Hi {a}", "Hallo [1] [1]", "{a} is doubled"),
        ("Hi {a}", "Hallo [1] [2]", "invented"),
        ("%d files in %s", "In [2] sind [1] Dateien", "changed places"),
        ("Tap <b>Save</b> now", "Jetzt [2]Speichern[1]", "no longer nest"),
        ("<i>Tap</i> <b>it</b>", "[3]Es[4] [1]tippen[2]", None),
    ],
)
def test_a_stand_in_that_goes_astray_is_a_fault(source, translation, fault):
    found = [str(each) for each in protect(source).faults(translation)]
    assert (len(found) == 1 and fault in found[0]) if fault else not found


def test_markup_at_an_edge_is_put_back_and_tags_hug_their_words():
    protected = protect("<p>Tap <b>Save</b> now 😀.")
    assert (
        protected.restored(protected.mended("Jetzt [2] Speichern [3] tippen."))
        == "<p>Jetzt <b>Speichern</b> tippen 😀."
    )


@pytest.mark.parametrize(
    ("written", "source", "completed"),
    [
        ("Die <unk>rztin aus <unk>sterreich.", "", "Die Ärztin aus Österreich."),
        ("<unk>l-Preis und <unk>bersetzungsdienstleisterin", "", "Öl-Preis und Übersetzungsdienstleisterin"),
        ("Frau <unk>zbolat kam.", "Ms. Özbolat came.", "Frau Özbolat kam."),
        ("Frau <unk> kam.", "Ms. Özbolat came.", "Frau Özbolat kam."),
        ("<unk>xqzvw und <unk>", "", "<unk>xqzvw und <unk>"),
    ],
)
def test_an_unknown_letter_comes_from_the_source_or_the_word_list(written, source, completed):
    assert Completer("de", lambda text: not set(text) & set("ÄÖÜ"))(written, source) == completed
