import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacremoses import MosesTokenizer

from fairseq_neuron_steer.text.alignment import align, core_pieces, join_pieces

any_words = st.text(max_size=40).map(str.split).filter(bool)
punctuated_words = st.lists(st.text("aZé1.,'\"&-<|@$", min_size=1, max_size=6), min_size=1, max_size=7)
MOSES = MosesTokenizer("en")


def in_twos(tokens):
    return [token[at : at + 2] + "@@" * (at + 2 < len(token)) for token in tokens for at in range(0, len(token), 2)]


def moses_bpe(text):
    return in_twos(MOSES.tokenize(text, aggressive_dash_splits=True))


def pieces_by_word(words, segment):
    pieces = segment(" ".join(words))
    owners = align(words, pieces, segment)
    return [[piece for piece, owner in zip(pieces, owners, strict=True) if owner == word] for word in range(len(words))]


def letters(pieces):
    return "".join(piece.removesuffix("@@") for piece in pieces).replace("▁", "")


@given(words=any_words)
def test_sentencepiece_words_get_the_pieces_they_have_alone(t5, words):
    segment = t5.engine.sources.segment
    assert list(map(letters, pieces_by_word(words, segment))) == [letters(segment(word)) for word in words]


@given(words=any_words)
def test_characters_and_bpe_spell_their_own_words(words):
    for segment in (lambda text: list(text.replace(" ", "▁")), lambda text: in_twos(text.split())):
        assert list(map(letters, pieces_by_word(words, segment))) == [letters(segment(word)) for word in words]


@given(words=punctuated_words)
def test_moses_escapes_and_splits_stay_with_their_words(words):
    assert list(map(letters, pieces_by_word(words, moses_bpe))) == [letters(moses_bpe(word)) for word in words]


def test_a_word_stands_without_its_attached_punctuation():
    words = ['"Stop!"', "U.S.", "--", "it's"]
    pieces = moses_bpe(" ".join(words))
    spans = core_pieces(pieces, align(words, pieces, moses_bpe), len(words))
    assert [letters(pieces[span.start : span.stop]) for span in spans] == ["Stop", "U.S.", "--", "it&apos;s"]


@pytest.mark.parametrize(
    ("pieces", "marks_starts", "owners"),
    [("sho@@ ot@@ ing is bad", False, [0, 0, 0, 1, 2]), ("▁ shoot ing ▁is ▁ b ad", True, [0, 0, 0, 1, 2, 2, 2])],
)
def test_segmented_text_is_joined_into_its_words(pieces, marks_starts, owners):
    assert join_pieces(pieces.split(), marks_starts) == (["shooting", "is", "bad"], owners)
