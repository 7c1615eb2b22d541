"""A stored file is accepted only by the weights and the languages that it was made for."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from fairseq_neuron_steer import Activations, Ranking, Steering, Translator, UserError, trace
from fairseq_neuron_steer.analysis.correlation import CorrelationSettings, CorrelationStudy
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import SteeringSettings
from fairseq_neuron_steer.fitting.fitter import fit
from fairseq_neuron_steer.reports.explorer import model_of
from tests import toy as grammar

LINES = grammar.sentences(4)
SITE = "decoder-layer"


@pytest.fixture(scope="module")
def twins(toy):
    """Two models with one encoder, as after fine-tuning with the encoder frozen."""
    own, other = (Translator.load(toy("post"), device="cpu") for _ in range(2))
    with torch.no_grad():
        other.models[0].decoder.layers[1].fc1.weight.neg_()
    return own, other


def edit(fingerprint, site=SITE, **notes):
    return Steering(
        "vector", {"vector": torch.ones(2, 32)}, Ranking.from_scores(np.ones((2, 32)), site, fingerprint), notes
    )


def test_a_decoders_ranking_is_refused_by_a_model_that_shares_only_the_encoder(twins, tmp_path):
    own, other = twins
    pairs = [(row["active"], row["passive"]) for row in grammar.examples(1)]
    study = CorrelationStudy(own, LINES, settings=CorrelationSettings(SITE))
    for ranking in (trace(own, pairs, SITE).ranking, study.correlate("structure").ranking):
        ranking.save(tmp_path / "ranking.json")
        own.steered(ablate=f"{tmp_path / 'ranking.json'}:3")
        other.steered(ablate=f"{tmp_path / 'ranking.json'}:3", any_model=True)
        with pytest.raises(UserError, match="made for another model"):
            other.steered(ablate=f"{tmp_path / 'ranking.json'}:3")


def test_files_that_name_only_the_encoder_still_fit_both(twins):
    for model in twins:
        model.steered(edit(twins[0].info.fingerprint), edit(twins[0].info.fingerprint_at("layer"), "layer"))


def test_half_precision_does_not_change_the_decoders_fingerprint(twins):
    own = twins[0]
    half = Translator(own.cfg, own.task, [copy.deepcopy(own.models[0]).half()], fast_path=False)
    assert half.info.fingerprint_at(SITE) == own.info.fingerprint_at(SITE)


def test_in_an_ensemble_each_decoder_gets_its_own_file(twins):
    members = [model.info for model in twins]
    files = [replace(edit(member.fingerprint_at(SITE)), name=str(n)) for n, member in enumerate(members)]
    plan = Plan.build(SteeringSettings(files), members)
    assert [(each.member, each.edit.name) for each in plan.interventions] == [(0, "0"), (1, "1")]


def test_a_recording_of_the_decoder_knows_its_decoder(twins, tmp_path):
    own, other = twins
    own.record(LINES, tmp_path / "run.hdf5", sites=["layer", SITE], beam=1)
    for site, fits_other in (("layer", True), (SITE, False)):
        with Activations.open(tmp_path / "run.hdf5", site) as run:
            assert own.info.made(run.fingerprint) and model_of(run).made(own.info.fingerprint)
            assert other.info.made(run.fingerprint) == model_of(run).made(other.info.fingerprint_at(site)) == fits_other


@pytest.mark.parametrize("settings", [{"method": "mean-diff"}, {"method": "vector", "epochs": 1}])
def test_a_fitted_file_names_its_decoder_and_its_languages(twins, settings):
    fitted = fit(twins[0], [(row["active"], row["passive"]) for row in grammar.examples(4)], site=SITE, **settings)
    assert (fitted.source_lang, fitted.target_lang) == ("en", "de")
    with pytest.raises(UserError, match="made for another model"):
        twins[1].steered(fitted)


def test_a_multilingual_model_refuses_a_file_for_another_pair_of_its_languages(toy):
    model = Translator.load(toy("multilingual"), None, "en", "de", device="cpu")
    model.steered(edit(None, source_lang="eng_Latn", target_lang="de_DE"))
    for languages, message in ((("fr", "de"), "source language 'fr'"), (("en", "fr"), "target language 'fr'")):
        foreign = edit(None, source_lang=languages[0], target_lang=languages[1])
        model.steered(foreign, any_model=True)
        with pytest.raises(UserError, match=f"{message}.*--steer-any-model"):
            model.steered(foreign)
