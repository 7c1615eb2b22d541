"""The imported T5 against transformers."""

import copy

import numpy as np
import pytest
import torch

from fairseq_neuron_steer import Translator, UserError
from tests import hooked_t5
from tests.commands import fairseq, neuron_steer
from tests.support import ROOT, collated

LINES = [
    "The bridge was closed by the city after a lorry hit one of its pillars.",
    "Good morning!",
    "Type </s> to stop, or wait 3.5 seconds.",
]
READY = ROOT / "user_dir_examples/t5-small/past.pt"
PREFIX = "translate English to German: "


@pytest.fixture(scope="module")
def reference():
    return hooked_t5.original()


@torch.no_grad()
def test_logits_and_layers_match_transformers_in_a_padded_batch(t5, reference):
    tokenizer, original = reference
    lines = [LINES[0] * 12, LINES[1]]  # long enough to pass the farthest position bucket
    sample, batch = collated(t5, lines)
    previous = torch.randint(4, 32000, (2, 140), generator=torch.Generator().manual_seed(0))
    logits = t5.models[0](**sample["net_input"], prev_output_tokens=previous)[0]
    layers = list(t5.activations(lines, unit="token"))
    for row, sentence in enumerate(batch):
        inputs = tokenizer(PREFIX + lines[sentence.index], return_tensors="pt")
        shifted = torch.cat([torch.zeros(1, dtype=torch.long), previous[row, 1:] - 1])
        wanted = original(**inputs, decoder_input_ids=shifted[None], output_hidden_states=True)
        torch.testing.assert_close(logits[row].roll(-1, dims=1), wanted.logits[0], atol=2e-3, rtol=1e-4)
        states = torch.cat(wanted.encoder_hidden_states[1:-1])[:, -1 - len(sentence.ids) : -1]
        np.testing.assert_allclose(layers[sentence.index][:-1], states, atol=0.05, rtol=1e-3)


def test_greedy_translations_are_transformers_on_both_paths(t5, reference):
    tokenizer, original = reference
    inputs = tokenizer([PREFIX + line for line in LINES[:2]], return_tensors="pt", padding=True)
    wanted = tokenizer.batch_decode(original.generate(**inputs, max_new_tokens=80), skip_special_tokens=True)
    plain = Translator(t5.cfg, t5.task, list(t5.models), fast_path=False)
    assert t5.translate(LINES[:2], beam=1) == plain.translate(LINES[:2], beam=1) == wanted


def test_the_fast_beam_has_the_plain_hypotheses_scores_and_attention(t5):
    plain = Translator(t5.cfg, t5.task, list(t5.models), fast_path=False)
    tokens = [t5.encode(line) for line in LINES]
    pairs = zip(t5.generate(tokens, beam=3), plain.generate(tokens, beam=3), strict=True)
    for ours, theirs in pairs:
        for one, other in zip(ours, theirs, strict=True):
            for key in ("tokens", "positional_scores", "attention"):
                torch.testing.assert_close(one[key], other[key], atol=1e-3, rtol=0)


def test_an_imported_french_folder_runs_in_stock_interactive(tmp_path):
    folder = tmp_path / "french"
    assert neuron_steer("import-model", "google-t5/t5-small", "--output", folder, "-t", "fr").status == 0
    assert Translator.load(folder).info.fingerprint == torch.load(READY, weights_only=True)["fingerprint"]
    flags = ["-t", "fr", "--bpe=sentencepiece", "--sentencepiece-model", folder / "sentencepiece.bpe.model"]
    assert fairseq("interactive", folder, *flags, stdin="The house is small.").texts == ["La maison est petite."]
    assert "--bpe sentencepiece" in fairseq("interactive", folder, "-t", "fr", stdin="The house is small.").error
    assert "-t fr" in neuron_steer("translate", "--model", folder, "-s", "fr", "-t", "en").error
    assert "de, fr, ro" in neuron_steer("import-model", "t5-small", "--output", folder, "-t", "es").error


def test_edits_spare_the_task_prefix(t5):
    encoder, seen = t5.models[0].encoder, []
    sample, batch = collated(t5, LINES[:2])
    with torch.no_grad(), encoder.layers[1].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0])):
        encoder(**sample["net_input"])
        with t5.steer(torch.ones(6, 512)):
            encoder(**sample["net_input"])
    assert (seen[0] != seen[1]).any(dim=2).sum(dim=1).tolist() == [len(sentence.ids) + 1 for sentence in batch]


def test_half_precision_stays_finite_or_is_refused(t5, tmp_path):
    half = Translator(t5.cfg, t5.task, [copy.deepcopy(t5.models[0]).half()])
    assert half.info.fingerprint == t5.info.fingerprint
    assert half.translate(LINES[1], beam=1) == t5.translate(LINES[1], beam=1)
    with t5.steer(set={"5:0": 1e5}), pytest.raises(UserError, match=r"line 1: .*range of float16"):
        t5.record(LINES[:1], tmp_path / "run.hdf5", dtype="float16")
    assert not list(tmp_path.iterdir())


def test_a_word_that_the_tokeniser_drops_is_named_and_others_keep_their_vectors(t5):
    assert [values.shape[1] for values in t5.activations([LINES[2], "U.S. ﬁrms don't leave … the U.S."])] == [8, 7]
    with pytest.raises(UserError, match=r"line 2: word 1 \('\\u200b'\)"):
        list(t5.activations(["Fine.", "Really \u200b ?"]))


@torch.no_grad()
def test_score_gives_transformers_log_probabilities_of_a_target(t5, reference):
    tokenizer, original = reference
    inputs, labels = tokenizer(PREFIX + LINES[1], return_tensors="pt"), tokenizer("Gute Nacht!", return_tensors="pt")
    wanted = original(**inputs, labels=labels.input_ids).logits.log_softmax(-1).gather(2, labels.input_ids[..., None])
    torch.testing.assert_close(
        t5.score(LINES[1], "Gute Nacht!")["positional_scores"], wanted.flatten(), atol=1e-3, rtol=0
    )
    own = t5.score(LINES[1])
    assert t5.score(LINES[1], t5.decode(own["tokens"]))["score"].item() == pytest.approx(own["score"].item(), abs=1e-2)


def test_alignments_are_printed_and_returned(t5):
    flags = ["--model", "t5-small", "--print-alignment", "--buffer-size=3", "--batch-size=3"]
    outcome = neuron_steer("interactive", *flags, stdin=f"{LINES[1]}\n\nThe house is small.\n")
    assert outcome.texts[1] == "" and [bool(pairs) for (pairs,) in outcome.fields("A")] == [True, False, True]
    assert "only hard" in neuron_steer("interactive", *flags, "--print-alignment=soft").error
    for kind in ("hard", "soft"):
        assert t5.generate(t5.encode(LINES[1]), print_alignment=kind)[0]["alignment"]
