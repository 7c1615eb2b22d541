"""Sites against the layers' own equations, and edits against their definition."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_neuron_steer import Edit, Translator, UserError
from fairseq_neuron_steer.edits.model_info import ENCODER_SITES
from tests.toy import sentences

LINES = sentences(6)


@pytest.fixture(scope="module")
def models(toy):
    return {name: Translator.load(toy(name), device="cpu") for name in ("post", "pre", "lstm", "chars")}


def recorded(model, site="layer", lines=LINES, **options):
    return [torch.tensor(values) for values in model.activations(lines, site, **options)]


@pytest.mark.parametrize("name", ["post", "pre"])
@torch.no_grad()
def test_sites_are_the_values_in_a_layers_equations(models, name):
    model, encoder = models[name], models[name].models[0].encoder
    seen = {site: recorded(model, site)[0] for site in ENCODER_SITES}
    stock = encoder(model.encode(LINES[0])[None], return_all_hiddens=True)
    states = torch.stack(stock["encoder_states"])[:, :-1, 0]
    torch.testing.assert_close(torch.cat([seen["embedding"], seen["layer"]]), states, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(seen["final"][0], stock["encoder_out"][0][:-1, 0], atol=1e-4, rtol=1e-4)
    for number, layer in enumerate(encoder.layers):
        residual = states[number] + seen["attention"][number]
        residual = residual if layer.normalize_before else layer.self_attn_layer_norm(residual)
        units = layer.activation_fn(layer.fc1(layer.final_layer_norm(residual) if layer.normalize_before else residual))
        for site, wanted in (("residual", residual), ("ffn", units), ("ffn-output", layer.fc2(units))):
            torch.testing.assert_close(seen[site][number], wanted, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_an_lstms_last_layer_is_its_stock_output(models):
    model = models["lstm"]
    for line, values in zip(LINES, recorded(model), strict=True):
        tokens = model.encode(line)[None]
        wanted = model.models[0].encoder(tokens, torch.tensor([tokens.shape[1]]))[0][:-1, 0]
        torch.testing.assert_close(values[-1], wanted, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("name", ["post", "pre", "lstm"])
def test_every_site_can_be_held_at_one_word_and_the_decoder_notices(models, name):
    model = models[name]
    plain = model.generate([model.encode(LINES[0])])[0][0]["score"]
    for site in model.info.shapes.keys() & set(ENCODER_SITES):
        with model.steer(set={f"{site}/0:0-19": 7.5}, words=[[1]] * len(LINES)):
            for values in recorded(model, site):
                assert (values[0, :, :20] == 7.5).all(dim=1).tolist() == [word == 1 for word in range(values.shape[1])]
            assert model.generate([model.encode(LINES[0])])[0][0]["score"] != plain


@torch.no_grad()
def test_steering_equals_adding_the_vector_after_each_layer_of_an_unpadded_sentence(models):
    model, vector = models["post"], torch.randn(2, 32, generator=torch.Generator().manual_seed(1))
    encoder = model.models[0].encoder
    with model.steer(vector, strength=0.7, topk=20):
        ours = recorded(model)
    kept = vector * (vector.abs() >= vector.abs().flatten().sort().values[-20])
    for line, values in zip(LINES, ours, strict=True):
        x = encoder.forward_embedding(model.encode(line)[None])[0].transpose(0, 1)
        for number, layer in enumerate(encoder.layers):
            x = layer(x, None) + 0.7 * kept[number]
            torch.testing.assert_close(values[number], x[:-1, 0], atol=1e-4, rtol=1e-4)


def test_an_aimed_edit_reaches_all_sub_words_and_words_pool_as_documented(models):
    model, line = models["chars"], 'The "fox", saw'
    plain = recorded(model, lines=[line], unit="token")[0]
    with model.steer(Edit("one", lambda layer, hidden, editable: torch.ones(32)), layers=0, words=[[1]]):
        moved = (recorded(model, lines=[line], unit="token")[0] - plain)[0, :, 0]
    np.testing.assert_allclose(moved, [0] * 3 + [1] * 7 + [0] * 4, atol=1e-5)
    for subword, wanted in (("first", plain[:, 5]), ("last", plain[:, 7]), ("mean", plain[:, 5:8].mean(dim=1))):
        words = recorded(model, lines=[line], subword=subword)[0]
        torch.testing.assert_close(words[:, 1], wanted)
        pooled = recorded(model, lines=[line], unit="sentence", subword=subword)[0]
        torch.testing.assert_close(pooled, words.mean(dim=1, keepdim=True))


def test_without_positions_word_order_does_not_matter(models, t5):
    for model in (models["post"], t5):
        lines = ["The fox saw the dog", "dog the saw fox The"]
        forward, backward = recorded(model, lines=lines, positions=False)
        torch.testing.assert_close(forward, backward.flip(1), atol=1e-2, rtol=1e-3)
        forward, backward = recorded(model, lines=lines)
        assert not torch.allclose(forward, backward.flip(1), atol=0.1)


@settings(max_examples=15)
@given(
    name=st.sampled_from(["post", "pre", "lstm"]),
    order=st.lists(st.integers(0, len(LINES) - 1), min_size=2, max_size=7),
    beam=st.integers(1, 4),
)
def test_a_sentence_does_not_depend_on_its_batch_or_place(models, name, order, beam):
    model, lines = models[name], [LINES[index] for index in order]
    with model.steer(torch.linspace(-1, 1, 64).view(2, 32), ablate="0:5"):
        assert model.translate(lines, beam=beam) == [model.translate(line, beam=beam) for line in lines]
        for line, together in zip(lines, recorded(model, lines=lines), strict=True):
            torch.testing.assert_close(together, recorded(model, lines=[line])[0], atol=1e-4, rtol=1e-4)


def test_an_edit_that_returns_the_wrong_shape_is_named(models):
    pooled = Edit("pooled", lambda layer, hidden, editable: hidden.mean(dim=1))
    with models["post"].steer(pooled), pytest.raises(UserError, match=r"'pooled' returned \[1, 32\]"):
        models["post"].translate(LINES[0])
