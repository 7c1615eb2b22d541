"""The conversions that ask BERT and GPT-2, the noun lists, and the fluency scores."""

import math

import pytest
import torch
import wordfreq

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.paraphrase import models, paraphrase
from fairseq_neuron_steer.language.paraphrase.fluency import fluencies
from fairseq_neuron_steer.language.paraphrase.lexicon import Nominalisations
from fairseq_neuron_steer.language.paraphrase.questions import GAP, Likeliest, WordInsertion
from tests.support import public_data

IN_THE_PAPER = {
    "The party died down before she arrived": "The party died down before her arrival",
    "She felt accomplished when she met the investor": "She felt accomplished during her meeting with the investor",
    "She sat under the sun to enjoy the warmth.": "She sat under the sun for enjoyment of the warmth.",
    "She was at the library for a long time because she had an unresolved problem.": (
        "She was at the library for a long time because of her unresolved problem."
    ),
    "This robot is very advanced because it flies itself.": "This robot is very advanced because of its self flight.",
}
OTHERS = {
    "They lost because they did not have a plan.": "They lost because of their lack of plan.",
    "He left because he had no money.": "He left because of his lack of money.",
    "We waited until the committee had approved the plan.": "We waited until the committee's approval of the plan.",
    "After he was arrested by police, he confessed.": "After his arrest by police, he confessed.",
    "In order to protect the city, they built a wall.": "For protection of the city, they built a wall.",
    "We ate after the train from Leeds suddenly arrived.": "We ate after the sudden arrival of the train from Leeds.",
}
SKIPPED = {
    "While he likes tea, she likes coffee.": "no temporal, cause or purpose clause",
    "She wants to protect the city.": "no temporal, cause or purpose clause",
    "She left because she was tired.": "the clause's verb is be, do, have or a modal",
    "She left because she could swim.": "the clause's verb is be, do, have or a modal",
    "I stayed in because it rained.": "the subject has no possessive form",
}
EXPECTED = IN_THE_PAPER | OTHERS | SKIPPED


@pytest.fixture(scope="module")
def noun_phrases():
    return {each.sentence: each.paraphrase or each.skipped for each in paraphrase(list(EXPECTED), "noun-phrase")}


@pytest.mark.parametrize("sentence", EXPECTED)
def test_a_clause_becomes_its_noun_phrase_or_is_skipped(sentence, noun_phrases):
    assert noun_phrases[sentence] == EXPECTED[sentence]


def test_the_models_choose_a_datives_preposition():
    (result,) = paraphrase(["The teacher baked him a cake."], "passive")
    assert result.paraphrase == "A cake was baked for him by the teacher."


def test_mixed_questions_get_their_own_answers_whatever_their_lengths():
    orders = ("Mat the on sat cat the.", "The cat sat on the mat.")
    questions = [
        WordInsertion(f"She is afraid {GAP} dogs.", ("to", "on", "of")),
        Likeliest(orders, (0, 0)),
        WordInsertion(f"The word [MASK] is just text, and it all depends {GAP} the weather.", ("to", "on", "of")),
        Likeliest(orders, (0, 1000)),
    ]
    assert models.answer(questions) == [2, 1, 1, 0]


def test_fluency_equals_the_formulas_on_gpt2s_own_loss():
    from transformers import AutoTokenizer, GPT2LMHeadModel

    sentences = ["Dogs bark", "The old book was taken from the shelf by her"]
    tokenizer, model = AutoTokenizer.from_pretrained(models.GPT2), GPT2LMHeadModel.from_pretrained(models.GPT2)
    for sentence, (gpt2, slor) in zip(sentences, fluencies(sentences), strict=True):
        tokens = tokenizer(tokenizer.bos_token + sentence, return_tensors="pt").input_ids
        with torch.no_grad():
            loss = model(tokens, labels=tokens).loss.item()
        unigrams = [math.log(wordfreq.word_frequency(word, "en")) for word in sentence.split()]
        assert gpt2 == pytest.approx(-loss, abs=1e-3)
        assert slor == pytest.approx((-loss * (tokens.numel() - 1) - sum(unigrams)) / len(unigrams), abs=1e-3)


def test_a_model_that_cannot_be_fetched_is_named(monkeypatch):
    import transformers

    def offline(*_, **__):
        raise OSError("no connection")

    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", offline)
    with pytest.raises(UserError, match="hf download some/model"):
        models._load("some/model", "GPT2Model")


def test_amr_comes_before_nomlex_and_nomlex_before_wordnet(tmp_path):
    amr, nomlex = tmp_path / "amr.txt", tmp_path / "nomlex.txt"
    amr.write_text('# a comment\n::DERIV-VERB "arrive" ::DERIV-NOUN "advent"\n')
    nomlex.write_text(
        '(NOM :ORTH "coming" :VERB "arrive"\n :NOM-TYPE ((VERB-NOM)))\n'
        '(NOM :ORTH "protector" :VERB "protect"\n :NOM-TYPE ((SUBJECT)))\n'
        '(NOM :ORTH "demise" :VERB "die"\n :NOM-TYPE ((VERB-NOM)))\n'
    )
    nouns = Nominalisations(amr, nomlex)
    assert [nouns[verb][0] for verb in ("arrive", "die", "protect")] == ["advent", "demise", "protection"]
    (result,) = paraphrase(["We ate before she arrived."], "noun-phrase", amr=amr)
    assert result.paraphrase == "We ate before her advent."
    with pytest.raises(UserError, match="no NOMLEX entries"):
        Nominalisations(nomlex=amr)


def test_the_published_lists_are_read():
    assert Nominalisations(amr=public_data("nominalisation/morph-verbalization-v1.01.txt"))["abolish"] == (
        "abolishment",
    )
    assert "abolition" in Nominalisations(nomlex=public_data("nominalisation/NOMLEX-2001.txt"))["abolish"]
