"""Tracing against a planted circuit, transformers' hooks, and the sum that integrated gradients promise."""

import json

import numpy as np
import pytest
import torch

from fairseq_neuron_steer import Ranking, Steering, Translator, UserError, attribute_word, logit_lens, patch_map, trace
from fairseq_neuron_steer.analysis.examples import examples_of
from fairseq_neuron_steer.analysis.tracing.attribution import attribute
from fairseq_neuron_steer.analysis.tracing.contrasts import contrasts_of
from fairseq_neuron_steer.analysis.tracing.patches import Patcher
from fairseq_neuron_steer.files.pairs import Pair
from tests import hooked_t5
from tests.analysis import circuit
from tests.commands import neuron_steer
from tests.toy import sentences

HE, SHE = "The doctor said that he was tired.", "The doctor said that she was tired."


@pytest.fixture(scope="module")
def planted(toy, tmp_path_factory):
    folder = circuit.plant(toy("pre"), tmp_path_factory.mktemp("circuit") / "model")
    rows = [("before", "after", "wanted"), *((*pair, "Hund Hund") for pair in circuit.PAIRS)]
    (folder / "pairs.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    return folder


def run_trace(planted, output, *flags):
    return neuron_steer("trace", "--model", planted, "--pairs", planted / "pairs.tsv", "--output", output, *flags)


def test_trace_finds_the_planted_neuron_head_and_word_where_the_mean_difference_takes_the_decoy(planted, tmp_path):
    assert circuit.NEURON in run_trace(planted, tmp_path, "--from=before", "--to=after", "--line=4").lines[-1]
    results = json.loads((tmp_path / "results.json").read_text())
    assert Ranking.load(tmp_path / "ranking.json").top(1) == circuit.NEURON
    most = 0.9 * sum(results["layers"])
    assert min(results["neurons"][circuit.NEURON], results["layers"][1], results["words"]["fox"]) > most > 0
    assert results["heads"]["cross-heads"][circuit.HEAD] > most
    assert {name: curve[0]["exact"] for name, curve in results["curves"].items()} == {
        "attribution": 1,
        "mean difference": 0,
        "random": 0,
    }
    assert (results["ranked_pairs"], results["tested_pairs"], results["held_back"]) == (10, 2, True)
    units = results["maps"][1]
    assert units["source"] == circuit.PAIRS[2][0] and np.argwhere(np.abs(units["values"]) > 0.1).tolist() == [[1, 2]]

    model, (source, donor) = Translator.load(planted), circuit.PAIRS[0]
    pairs = ["--pairs", planted / "pairs.tsv", "--from=before", "--to=after", "--output", tmp_path / "clamp.pt"]
    clamp = ["--method=clamp", "--ranking", tmp_path / "ranking.json", "--neurons=1"]
    assert neuron_steer("fit", "--model", planted, *pairs, *clamp).status == 0
    assert Steering.load(tmp_path / "clamp.pt").tensors["neurons"].nonzero().tolist() == [[1, 7]]
    for edited in (
        model.steered(tmp_path / "clamp.pt"),
        model.steered(patch=f"{tmp_path}/ranking.json:1", patch_from=[donor]),
    ):
        assert set(edited.translate(source, raw=True).split()) == {"Hund"}
    assert set(model.steered(ablate=f"{tmp_path}/ranking.json:1").translate(donor, raw=True).split()) == {"Fuchs"}


def test_a_site_of_heads_is_ranked_and_confirmed_by_whole_heads(planted):
    found = trace(Translator.load(planted), circuit.PAIRS, "cross-heads")
    assert found.ranking.neurons(8) == [(1, unit) for unit in range(16, 24)]
    assert [(point.count, point.exact) for point in found.curves["attribution"]] == [(1, 1), (3, 1)]


def test_wanted_translations_with_no_donor_find_the_neuron_to_zero(planted):
    pairs = [Pair(dog, translation="Fuchs Fuchs") for _, dog in circuit.PAIRS]
    found = trace(Translator.load(planted), pairs)
    assert found.ranking.top(1) == circuit.NEURON and found.curves["attribution"][0].turned == 1


def test_one_output_word_is_attributed_to_the_planted_neuron_and_its_source_word(planted):
    found = attribute_word(Translator.load(planted), circuit.PAIRS[0][1], "Hund")
    assert found.neurons.top(1) == circuit.NEURON and found.source.words[found.source.values.argmax()] == "dog"


@pytest.mark.parametrize(("name", "site"), [("pre", "ffn"), ("pre", "decoder-heads"), ("lstm", "decoder-layer")])
def test_attributions_add_up_to_what_the_whole_patch_does(toy, name, site):
    model = Translator.load(toy(name), device="cpu")
    source, donor, target = "The fox saw the king .", "The dog found the nurse .", sentences(2, suffix="_de")[1]
    patcher = Patcher(model)
    (contrast,) = contrasts_of(model, patcher.forcing, examples_of(model, [Pair(source, donor, target)], "pair"))

    def likelihood(_, requests):
        return [patcher.forcing.scores(requests, [torch.tensor(contrast.target.tokens)])]

    (found,) = attribute(patcher, site, [contrast], patcher.patches(site, [contrast]), 48, likelihood)
    after = model.steered(patch=f"{site}/*:*", patch_from=[donor]).log_probs(source, target).sum()
    assert found.neurons.sum().item() == pytest.approx(
        after - model.log_probs(source, target).sum(), rel=0.03, abs=0.03
    )


def test_the_map_is_a_loop_of_transformers_hooks(t5):
    target = "Die Frau sagte, sie sei müde."
    found = patch_map(t5, HE, SHE, target=target)
    scores, ids, _ = hooked_t5.read(HE, target)
    places = (scores.argmax(dim=1) != ids).nonzero()[:, 0]
    rivals, donor = scores.argmax(dim=1)[places], hooked_t5.read(SHE, target, ["layer"])[2]["layer"]
    assert found.words == HE.split() and found.values.shape == (6, 7) and found.values[0].argmax() == 4
    for layer, word, rows, given in [(0, 4, [9, 10], [9, 9]), (4, 0, [5], [5]), (5, 6, [12, 13], [11, 12])]:

        def patch(site, at, values, layer=layer, rows=rows, given=given):
            if at == layer:
                values[rows] = donor[layer, given]

        scores = hooked_t5.read(HE, target, ["layer"], patch)[0][places]
        margin = scores.gather(1, ids[places, None]) - scores.gather(1, rivals[:, None])
        assert found.margins[layer, word] == pytest.approx(margin.sum().item(), abs=2e-3)


@torch.no_grad()
def test_the_lens_reads_each_layer_through_the_last_norm_and_the_output_layer(t5):
    lens, original = logit_lens(t5, HE, "Der Arzt war müde."), hooked_t5.original()
    _, ids, states = hooked_t5.read(HE, "Der Arzt war müde.", ["decoder-layer"])
    scores = (
        original[1].lm_head(original[1].decoder.final_layer_norm(states["decoder-layer"]) * 512**-0.5).log_softmax(-1)
    )
    np.testing.assert_allclose(lens.log_probs, scores[:, range(len(ids)), ids], atol=5e-3, rtol=1e-3)
    assert lens.guesses == [original[0].convert_ids_to_tokens(row) for row in scores.argmax(dim=2)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--from=before"], "add --to COLUMN, --target COLUMN or both"),
        (["--from=before", "--to=after", "--site=ffm"], "--site: 'ffm' is not a site"),
        (["--from=before", "--to=after", "--line=1"], "has no pair on line 1"),
    ],
)
def test_bad_input_gets_one_error_and_no_results(planted, tmp_path, flags, message):
    assert message in run_trace(planted, tmp_path / "out", *flags).error
    assert not list(tmp_path.rglob("*.json"))


def test_pairs_that_are_translated_alike_are_refused(planted):
    model, pair = Translator.load(planted), ("The old fox .", "The small fox .")
    with pytest.raises(UserError, match="every source is translated as wanted already"):
        trace(model, [pair])
    with pytest.raises(UserError, match="nothing to trace"):
        patch_map(model, *pair)
