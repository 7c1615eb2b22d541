import pytest
import torch

from fairseq_neuron_steer import Edit, Translator, UserError
from fairseq_neuron_steer.analysis.examples import examples_of
from fairseq_neuron_steer.engine.gradients import Trainers
from fairseq_neuron_steer.engine.teacher_forcing import TeacherForcing
from fairseq_neuron_steer.fitting.examples import soft_targets
from fairseq_neuron_steer.fitting.fitter import fit
from fairseq_neuron_steer.fitting.frozen_model import GREEDY, shortlist_softmax
from fairseq_neuron_steer.fitting.settings import Pair
from fairseq_neuron_steer.fitting.training import Training
from tests.support import collated
from tests.toy import examples


def right(model, rows, source, wanted):
    """The share of translations that are the grammar's own."""
    found = model.translate([row[source] for row in rows], beam=1)
    return sum(line == row[wanted] for line, row in zip(found, rows, strict=True)) / len(rows)


@pytest.fixture(scope="module")
def gated(model, pairs):
    return fit(model, pairs)


def test_the_default_edit_makes_unseen_passives_active_with_the_roles_right(model, gated, unseen):
    assert right(model, unseen, "passive", "active_de") == 0
    with model.steer(gated):
        assert right(model, unseen, "passive", "active_de") > 0.8


def test_sentences_that_are_active_already_are_left_alone(model, gated, unseen):
    plain = right(model, unseen, "active", "active_de")
    with model.steer(gated):
        assert right(model, unseen, "active", "active_de") >= plain - 0.15 > 0.75


def test_the_top_of_the_ranking_does_more_than_its_bottom(model, gated, unseen):
    shares = {}
    for order in ("top", "bottom"):
        with model.steer(gated, topk="50%", order=order):
            shares[order] = right(model, unseen, "passive", "active_de")
    assert shares["top"] > 0.7 > 0.3 > shares["bottom"]


def test_an_edited_sentence_does_not_depend_on_its_batch(model, gated, unseen):
    lines = [row["passive"] for row in unseen[:12]]
    with model.steer(gated):
        assert model.translate(lines, beam=1) == model.translate(lines, beam=1, batch_size=1)


def test_the_notes_say_how_the_held_back_pairs_did(gated):
    held = gated.notes["held_back"]
    assert held["exact"][0] == 0 and 0.8 * held["pairs"] <= held["exact"][1] <= held["pairs"] <= 20


def test_a_sparse_edit_works_and_writes_to_its_own_neurons_only(model, pairs, unseen):
    sparse = fit(model, pairs, neurons="25%")
    chosen = sparse.tensors["neurons"]
    assert chosen.sum() == 16 and (sparse.ranking.select(16) == chosen.numpy()).all()
    (plain,) = model.activations([unseen[0]["passive"]])
    with model.steer(sparse):
        assert right(model, unseen, "passive", "active_de") > 0.7
        (edited,) = model.activations([unseen[0]["passive"]])
    assert not (edited != plain)[0, :, ~chosen[0].numpy()].any()


def test_wanted_translations_teach_it_and_neutral_text_restrains_it(model, rows, unseen):
    pairs = [Pair(row["active"], translation=row["passive_de"]) for row in rows]
    spared = []
    for neutral in ([], [row["passive"] for row in rows]):
        with model.steer(fit(model, pairs, neutral)):
            assert right(model, unseen, "active", "passive_de") > 0.7
            spared.append(right(model, unseen, "passive", "passive_de"))
    assert spared[1] > spared[0] + 0.3


def test_a_learned_vector_can_change_a_word(model, rows, unseen):
    pairs = [(row["active"], row["active"].replace("saw", "found")) for row in rows if "saw" in row["active"]]
    lines = [row["active"] for row in unseen if "saw" in row["active"]]
    vector = fit(model, pairs, method="vector", epochs=4)
    assert vector.tensors.keys() == {"vector"}
    with model.steer(vector):
        assert sum(" fand " in line for line in model.translate(lines, beam=1)) > 0.8 * len(lines)


def test_the_seed_settles_the_edit_and_the_model_is_left_as_it_was(model, pairs):
    before = {name: weight.clone() for name, weight in model.models.named_parameters()}
    first, again, other = (fit(model, pairs[:20], epochs=1, seed=seed).tensors["up"] for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    for name, weight in model.models.named_parameters():
        assert torch.equal(weight, before[name]) and weight.requires_grad and weight.grad is None


def test_training_stops_and_keeps_the_earlier_edit_when_held_back_pairs_get_worse(model, pairs, monkeypatch):
    whole = fit(model, pairs[:20], epochs=1).notes["steps"]
    losses = iter([1.0, 1.0, 50.0])
    monkeypatch.setattr(Training, "_mean_loss", lambda *_: next(losses))
    assert fit(model, pairs[:20], epochs=1).notes["steps"] == pytest.approx(0.6 * whole, abs=1)


@pytest.mark.parametrize("name", ["post", "pre", "lstm", "chars", "wmt", "multilingual", "mbart"])
def test_forcing_scores_a_translation_as_the_generator_did_and_an_edit_fits(toy, name, pairs):
    model = Translator.load(toy(name), "model1.pt" if name == "wmt" else None, "en", "de", device="cpu")
    sample, sentences = collated(model, [source for source, _ in pairs[:4]])
    found = [best for best, *_ in model.task.inference_step(model.engine.generator(GREEDY), model.models, sample)]
    forcing, targets = TeacherForcing(model.engine), [best["tokens"] for best in found]
    with torch.no_grad():
        forced = forcing.scores(list(model.requests(sentences)), targets)
    assert torch.allclose(forced, torch.cat([best["positional_scores"] for best in found]), atol=1e-3)
    if name in ("multilingual", "mbart"):
        assert torch.equal(forcing.target(model.decode(targets[0]).split()), targets[0])
    assert fit(model, pairs[:4], epochs=1).tensors["up"].any()


@pytest.mark.parametrize("site", ["embedding", "ffn", "final"])
def test_other_sites_can_be_fitted(model, pairs, site):
    steering = fit(model, pairs[:4], site=site, epochs=1)
    assert (steering.site, steering.shape) == (site, model.info.shape(site)) and steering.tensors["up"].any()


def test_the_kernels_and_the_short_vocabulary_keep_the_gradients_direction(t5):
    pairs = [Pair("The window was opened by the teacher.", "The teacher opened the window.")]
    examples, gradients = examples_of(t5, pairs, "the pairs"), []
    (target,) = soft_targets(t5, examples)
    plain, trainers = Translator(t5.cfg, t5.task, list(t5.models), fast_path=False), Trainers(t5.engine)
    for model, forcing in ((plain, TeacherForcing(plain.engine)), *[(t5, trainers.forcing)] * 2):
        vector = torch.zeros(6, 512, requires_grad=True)
        steered = model.steered(Edit("shift", lambda layer, *_, vector=vector: vector[layer]))
        requests = list(steered.requests([examples[0].source]))
        if len(gradients) < 2:
            scores = forcing.scores(requests, [target.tokens])
        else:
            softmax = shortlist_softmax(trainers, target.choices, target.shares)
            scores, _ = softmax(forcing.features(requests, [target.tokens]), target.tokens[:, None])
        scores.sum().backward(inputs=[vector])
        gradients.append(vector.grad.flatten())
    on_kernels, on_shortlist = (torch.cosine_similarity(gradients[0], other, dim=0) for other in gradients[1:])
    assert 0.98 < on_kernels < 0.99999 and on_shortlist > 0.9, on_kernels


def test_soft_targets_kept_from_decoding_are_those_of_reading_the_translation(t5):
    pairs = [Pair("The window was opened by the teacher.", "The teacher opened the window.")]
    plain = Translator(t5.cfg, t5.task, list(t5.models), fast_path=False)
    (kept,), (read,) = (soft_targets(model, examples_of(model, pairs, "the pairs")) for model in (t5, plain))
    assert torch.equal(kept.choices[:, :8], read.choices[:, :8])
    torch.testing.assert_close(kept.shares, read.shares, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([], "no pairs"),
        ([("The dog .", "The dog .")], "both sides of every pair are the same"),
        ([("The dog .", "The fox ."), (" ", "The dog .")], "line 2: a sentence is blank"),
        ([Pair("The dog .")], "no paraphrase or translation"),
        ([Pair("The dog .", "The fox .", words={3})], "from 0 to 2"),
        ([("ganz andere Wörter", "noch mehr davon")], "not in the model's dictionary"),
        ([Pair("The dog .", translation="le chien gris")], "wanted translations are not in"),
    ],
)
def test_pairs_that_can_teach_nothing_are_refused(model, pairs, message):
    with pytest.raises(UserError, match=message):
        fit(model, pairs)


@pytest.mark.parametrize(("name", "method"), [("pre", "gated"), ("lstm", "gated"), ("pre", "vector")])
def test_an_edit_fitted_in_the_decoder_makes_the_wanted_translations_likelier(toy, name, method):
    model, rows = Translator.load(toy(name), device="cpu"), examples(24, seed=4)
    pairs = [Pair(row["active"], translation=row["active_de"].replace("Der", "vom")) for row in rows]
    steering = fit(model, pairs[:18], method=method, site="decoder-layer", epochs=4)
    sources, targets = zip(*((pair.source, pair.translation) for pair in pairs[18:]), strict=True)
    before, after = (sum(map(sum, each.log_probs(sources, targets))) for each in (model, model.steered(steering)))
    assert steering.site == "decoder-layer" and after > before
