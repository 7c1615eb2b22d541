"""The decoder's sites, heads and log probabilities, against transformers' hooks and fairseq's own forward pass."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_neuron_steer import Activations, Edit, Translator, UserError
from fairseq_neuron_steer.edits.model_info import DECODER_SITES, SITES
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.engine.requests import Search
from tests import hooked_t5
from tests.commands import fairseq, neuron_steer
from tests.support import collated
from tests.toy import TEST_LINES, sentences

LINES = [*sentences(4), "fox", " ".join(sentences(2, seed=3))]
NEWS = ["Her third novel was turned down by eleven publishers.", "Nobody was hurt."]
PUSH = torch.linspace(-1, 1, 32)


@pytest.fixture(scope="module")
def models(toy):
    names = ("post", "pre", "lstm", "wmt", "multilingual", "mbart")
    return {name: Translator.load(toy(name), None, "en", "de", device="cpu") for name in names}


def on_path(model, is_fast):
    return model if is_fast else Translator(model.cfg, model.task, list(model.models), fast_path=False)


@pytest.mark.parametrize("is_fast", [True, False])
def test_t5s_sites_are_transformers_on_the_hypothesis_that_the_beam_returns(t5, is_fast):
    model = on_path(t5, is_fast)
    results = model.run(model.requests(NEWS, search=Search(4), record=RecordSettings(None, "all", "token")))
    for line, result in zip(NEWS, results, strict=True):
        states = hooked_t5.read(line, result.hypotheses[0]["tokens"] - 1, SITES)[2]
        assert "".join(result.recording.output_words).replace("▁", " ").strip() == result.text
        for site, wanted in states.items():
            wanted = wanted[:, 0 if site in DECODER_SITES else hooked_t5.PREFIX_TOKENS : -1]
            np.testing.assert_allclose(
                result.recording[site], wanted, atol=1e-3 * wanted.std(), rtol=1e-3, err_msg=site
            )


@pytest.mark.parametrize("site", ["heads", "decoder-heads", "cross-heads", "decoder-residual", "decoder-final"])
def test_log_probs_under_an_ablation_are_transformers(t5, site):
    targets, first = ["Ihr Roman wurde abgelehnt.", "Niemand wurde dabei verletzt."], hooked_t5.PREFIX_TOKENS
    ours = t5.steered(ablate=f"{site}/0:{'h1-3' if 'heads' in site else '64-255'}").log_probs(NEWS, targets)

    def ablate(site, layer, values):
        values[first * (site == "heads") :, 64:256] *= layer != 0

    for line, target, found in zip(NEWS, targets, ours, strict=True):
        assert isinstance(found, np.ndarray)
        np.testing.assert_allclose(found, hooked_t5.log_probs(line, target, [site], ablate), atol=2e-3)
        assert not np.allclose(found, hooked_t5.log_probs(line, target), atol=0.02)


@pytest.mark.parametrize("name", ["post", "pre", "lstm"])
@torch.no_grad()
def test_a_native_decoders_rows_are_the_states_that_predict_its_words(models, name):
    model, network = models[name], models[name].models[0]
    for line, found in zip(LINES, model.recordings(LINES, "decoder", beam=3), strict=True):
        source, target = model.encode(line)[None], model.tgt_dict.encode_line(" ".join(found.output_words)).long()
        assert " ".join(found.output_words) == model.translate(line, beam=3, raw=True)
        logits, extra = network(source, torch.tensor([source.shape[1]]), target.roll(1)[None])
        ours = network.decoder.output_layer(torch.from_numpy(found["decoder-final"]))
        torch.testing.assert_close(ours, logits[:, :-1], atol=1e-3, rtol=1e-3)
        if name == "lstm":
            continue
        states = torch.stack(extra["inner_states"])[:, :-1, 0]
        both = np.concatenate([found["decoder-embedding"], found["decoder-layer"]])
        np.testing.assert_allclose(both, states, atol=1e-3, rtol=1e-3)
        for number, layer in enumerate(network.decoder.layers):
            for part, before, after in [
                (layer.self_attn.out_proj, "decoder-heads", "decoder-attention"),
                (layer.encoder_attn.out_proj, "cross-heads", "cross-attention"),
                (layer.fc2, "decoder-ffn", "decoder-ffn-output"),
            ]:
                wanted = part(torch.from_numpy(found[before][number]))
                np.testing.assert_allclose(found[after][number], wanted, atol=1e-3, rtol=1e-3)


@settings(max_examples=25)
@given(data=st.data(), beam=st.integers(1, 4), is_fast=st.booleans())
def test_a_search_scores_each_sentence_under_its_own_decoder_edit(models, data, beam, is_fast):
    """Sentences end at different steps, so the rows move."""
    model = on_path(models[data.draw(st.sampled_from(list(models)))], is_fast)
    shapes = model.engine.describe()[0].shapes
    site = data.draw(st.sampled_from([site for site in DECODER_SITES if site in shapes]))
    edit = Edit("push", lambda layer, hidden, editable: hidden.tanh().roll(1, dims=2), site, is_pure=True)
    lines = [f"push={0.3 * number}\t{line}" for number, line in enumerate(LINES)]
    steered = model.steered(edit, inline=True)
    found = steered.score(lines, beam=beam, min_len=2)
    for number, (line, best) in enumerate(zip(LINES, found, strict=True)):
        alone = on_path(model, False).steered(edit, strength=0.3 * number).score(line, beam=beam, min_len=2)
        assert best["score"].item() == pytest.approx(alone["score"].item(), abs=2e-3)


@pytest.mark.parametrize("name", ["post", "lstm"])
@torch.no_grad()
def test_a_direct_call_in_a_block_and_log_probs_equal_a_hook_on_the_decoder(models, name):
    model, network, target = models[name], models[name].models[0], sentences(1, suffix="_de")[0]
    tokens = model.tgt_dict.encode_line(target).long()
    inputs = collated(model, LINES[:1])[0]["net_input"] | {"prev_output_tokens": tokens.roll(1)[None]}
    with network.decoder.layers[0].register_forward_hook(lambda _, __, out: (out[0] + PUSH, *out[1:])):
        wanted = network(**inputs)[0]
    with model.steer(Edit("push", lambda *_: PUSH, "decoder-layer"), layers=0):
        torch.testing.assert_close(network(**inputs)[0], wanted)
        encoded = network.encoder.forward_torchscript(inputs)
        torch.testing.assert_close(network.decoder.forward(inputs["prev_output_tokens"], encoded)[0], wanted)
        scores = wanted[0].log_softmax(-1).gather(1, tokens[:, None])[:, 0]
        np.testing.assert_allclose(model.log_probs(LINES[0], target), scores, atol=1e-4)
    assert not torch.allclose(network(**inputs)[0], wanted)


@pytest.mark.parametrize("site", ["layer", "decoder-layer"])
def test_the_gradient_of_log_probs_is_its_slope_and_spares_the_weights(models, site):
    model, targets, size = models["pre"], sentences(2, seed=5, suffix="_de"), torch.tensor(0.2, requires_grad=True)

    def total(size):
        return sum(
            each.sum() for each in model.steered(Edit("e", lambda *_: size * PUSH, site)).log_probs(LINES[:2], targets)
        )

    total(size).backward()
    assert size.grad.item() == pytest.approx((total(0.21) - total(0.19)) / 0.02, rel=0.02, abs=0.02)
    vector = torch.zeros(2, 32, requires_grad=True)
    model.steered(vector).log_probs(LINES[0], targets[0]).sum().backward()
    assert vector.grad.any() and all(weight.grad is None for weight in model.parameters())


@pytest.mark.parametrize(
    ("command", "name", "flags"),
    [
        ("generate", "post", ["--batch-size=4"]),
        ("generate", "lstm", ["--batch-size=4"]),
        ("generate", "post", ["--score-reference"]),
        ("interactive", "post", ["--buffer-size=5", "--batch-size=5", "--sampling", "--beam=1"]),
    ],
)
def test_fairseqs_commands_edit_the_decoder_and_dump_what_they_print(toy, models, tmp_path, command, name, flags):
    lines, path = sentences(TEST_LINES), tmp_path / "run.hdf5"
    dump = ["--dump-activations", path, "--dump-sites=layer,decoder-layer", "--set-neurons=decoder-layer/0:3=2"]
    texts = fairseq(command, toy(name), *flags, *dump, stdin="\n".join(lines)).texts
    wanted = models[name].steered(set="decoder-layer/0:3=2").activations(lines, "decoder-layer", targets=texts)
    with Activations.open(path) as source, Activations.open(path, "decoder-layer") as output:
        assert source.sites == output.sites == ("layer", "decoder-layer")
        for index, values in enumerate(wanted):
            assert (source.words(index), output.words(index)) == (lines[index].split(), texts[index].split())
            np.testing.assert_allclose(output[index], values, atol=1e-3, rtol=1e-3)
            assert (output[index][0, :, 3] == 2).all()


def test_record_translates_for_the_decoders_sites_and_keeps_blank_lines(toy, models, tmp_path):
    lines, path = [LINES[0], "", LINES[1]], tmp_path / "run.hdf5"
    flags = ["--model", toy("post"), "--output", path, "--sites=cross-heads", "--beam=2", "--resume"]
    assert neuron_steer("record", *flags, stdin="\n".join(lines)).status == 0
    with Activations.open(path) as run:
        assert [" ".join(run.words(index)) for index in range(3)] == models["post"].translate(lines, beam=2, raw=True)
        assert (run.site, run[1].shape) == ("cross-heads", (2, 0, 32))


@pytest.mark.parametrize("is_fast", [True, False])
def test_an_overflow_in_the_decoder_names_its_line(models, is_fast):
    edit = Edit("big", lambda *_: PUSH * 3e38, "decoder-layer", is_pure=True)
    model = on_path(models["post"], is_fast)
    with pytest.raises(UserError, match="line 2: the edits make the activations overflow"):
        model.steered(edit, inline=True, strength=9).translate([f"big=0\t{LINES[0]}", LINES[1]], raw=True)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("post", {"ablate": "decoder-ffn/0:1", "words": [[0]]}, "words are the source's"),
        ("post", {"ablate": "heads/0:h4"}, "there is no head 4"),
        ("post", {"ablate": "ffn/0:h1"}, "no heads are known at the site 'ffn'"),
        ("lstm", {"ablate": "cross-heads/0:h0"}, "this model has no site 'cross-heads'"),
    ],
)
def test_what_a_model_cannot_do_is_refused(models, name, options, message):
    with pytest.raises(UserError, match=message):
        models[name].steered(**options)


def test_log_probs_need_a_target_for_each_source(models):
    with pytest.raises(UserError, match="fewer targets"):
        models["post"].log_probs(LINES[:2], ["Der Fuchs ."])
