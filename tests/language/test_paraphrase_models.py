"""The conversions that ask BERT and GPT-2, the noun lists, and the fluency scores."""

import math
import platform
from unittest import mock

import pytest
import torch
import wordfreq

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.language.paraphrase import gpt2, models, paraphrase
from fairseq_neuron_steer.language.paraphrase.fluency import fluencies
from fairseq_neuron_steer.language.paraphrase.int8 import Int8Linear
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
    "You need a key to open the door.": "You need a key for opening the door.",
    "They went to the bar to eat and drink.": "They went to the bar for eating and drinking.",
    "He shouted in order to be heard.": "He shouted for being heard.",
    "We built a hall for children to make music.": "We built a hall for children for making music.",
    "It worked before I took it apart.": "It worked before my taking it apart.",
}
SKIPPED = {
    "While he likes tea, she likes coffee.": "no temporal, cause or purpose clause",
    "She wants to protect the city.": "no temporal, cause or purpose clause",
    "She asked him to protect the city.": "no temporal, cause or purpose clause",
    "She was glad to see the city.": "no temporal, cause or purpose clause",
    "He was the first man to climb it.": "no temporal, cause or purpose clause",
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


# Some share their start, one is the start of another, and one comes twice.
SCORED = [
    "The old book was taken from the shelf by her",
    "Dogs bark loudly at the postman every single morning",
    "The old book was taken from the shelf",
    "The old man was seen near the river by two children",
    "Dogs bark loudly at the postman every single morning",
]


@pytest.fixture(scope="module")
def reference():
    """Each sentence's log-probability and number of tokens, by transformers."""
    from transformers import AutoTokenizer, GPT2LMHeadModel

    tokenizer, model = AutoTokenizer.from_pretrained(gpt2.GPT2), GPT2LMHeadModel.from_pretrained(gpt2.GPT2)
    tokenised = [tokenizer(tokenizer.bos_token + sentence, return_tensors="pt").input_ids for sentence in SCORED]
    with torch.no_grad():
        return [(-model(ids, labels=ids).loss.item() * (ids.numel() - 1), ids.numel() - 1) for ids in tokenised]


@pytest.mark.parametrize("batch", [1, 15, 256])
def test_exact_log_probabilities_are_those_of_transformers_in_any_batch(reference, batch, monkeypatch):
    monkeypatch.setattr(gpt2, "_TOKENS_IN_A_BATCH", batch)
    model = gpt2.load_gpt2(exact=True)
    assert model.log_probabilities(model.tokens(SCORED)) == pytest.approx([total for total, _ in reference], abs=2e-3)


def test_fluency_is_close_to_the_formulas_on_gpt2s_own_loss(reference):
    for sentence, found, (total, tokens) in zip(SCORED, fluencies(SCORED), reference, strict=True):
        unigrams = [math.log(wordfreq.word_frequency(word, "en")) for word in sentence.split()]
        assert found == pytest.approx((total / tokens, (total - sum(unigrams)) / len(unigrams)), abs=0.2)


def test_text_that_spells_gpt2s_end_mark_is_text():
    (tokens,) = gpt2.load_gpt2(exact=True).tokens(["<|endoftext|>"])
    assert len(tokens) > 1


def uneven_product():
    """Inputs with a large mean and one loud column, and the layer's output for them."""
    random = torch.Generator().manual_seed(0)
    weight, bias, x = (torch.randn(*shape, generator=random) for shape in ((48, 128), (48,), (60, 128)))
    x[:, 3] *= 30
    layer = Int8Linear(weight, bias)
    layer(x[:30] + 100)
    return layer(x[30:] + 100), (x[30:] + 100) @ weight.T + bias


@pytest.mark.skipif(platform.machine() != "x86_64", reason="torch's 8-bit product is known only here")
def test_the_8_bit_product_is_used_and_is_close():
    found, exact = uneven_product()
    assert 1e-4 < (found - exact).norm() / (exact - exact.mean(0)).norm() < 0.05


@pytest.mark.parametrize("fault", [{"side_effect": RuntimeError}, {"return_value": torch.full((2, 48), 1e6)}])
def test_a_missing_or_wrong_8_bit_product_gives_way_to_float32(fault):
    with mock.patch.object(torch.ops.onednn, "qlinear_pointwise", create=True, **fault):
        torch.testing.assert_close(*uneven_product(), atol=1e-2, rtol=0)


def test_a_model_that_cannot_be_fetched_is_named(monkeypatch):
    monkeypatch.setattr(gpt2, "hf_hub_download", mock.Mock(side_effect=OSError("no connection")))
    with pytest.raises(UserError, match="hf download some/model"):
        gpt2.model_file("some/model", "config.json")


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
