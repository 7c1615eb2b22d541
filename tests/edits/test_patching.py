"""Patching: how tokens are paired, what a patch does against transformers' hooks, and every route that takes one."""

import gc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fairseq_neuron_steer import Translator, UserError, patch_map
from fairseq_neuron_steer.edits.patching import Patch, counterparts, widened
from fairseq_neuron_steer.text.sentences import Sentence
from tests import hooked_t5
from tests.commands import fairseq, neuron_steer
from tests.toy import TEST_LINES, sentences

LINES, DONORS = sentences(TEST_LINES), sentences(TEST_LINES + 1, seed=7)[1:]
HE, SHE = "The doctor said that he was tired.", "The doctor said that she was tired."
texts = st.lists(st.text("abc", min_size=1, max_size=3), min_size=1, max_size=6)


@pytest.fixture(scope="module")
def models(toy):
    return {
        name: Translator.load(toy(name), None, "en", "de", device="cpu")
        for name in ("post", "wmt", "multilingual", "lstm")
    }


def spelt(words):
    """Each letter is a piece, between a language tag and EOS."""
    ids = [ord(letter) for word in words for letter in word]
    owners = [number for number, word in enumerate(words) for _ in word]
    return Sentence(0, "", words, list("".join(words)), ids, [1, *ids, 2], owners.copy)


@given(texts, texts)
def test_counterparts_keep_their_order_and_the_frame(words, others):
    sentence, donor = spelt(words), spelt(others)
    found = [place for place in counterparts(sentence, donor) if place is not None]
    assert found == sorted(found) and (found[0], found[-1]) == (0, len(donor.tokens) - 1)
    assert counterparts(sentence, sentence) == list(range(len(sentence.tokens)))


@pytest.mark.parametrize(
    ("source", "donor", "wanted"),
    [("ab cd e", "ab x e", "abxxe"), ("ab x e", "ab cd e", "abde"), ("a b c", "a c", "a-c"), ("a c", "a b c", "ac")],
)
def test_a_changed_word_is_paired_from_its_end(source, donor, wanted):
    sentence, other = spelt(source.split()), spelt(donor.split())
    assert "".join("-" if at is None else other.pieces[at - 1] for at in counterparts(sentence, other)[1:-1]) == wanted


@pytest.mark.parametrize(("source", "donor", "rows", "given"), [(HE, SHE, [9, 10], [9, 9]), (SHE, HE, [9], [10])])
def test_a_patch_of_one_word_equals_transformers_hooks_where_the_lengths_differ(t5, source, donor, rows, given):
    target = "Der Arzt sagte, sie sei müde."
    states = hooked_t5.read(donor, target, ["ffn"])[2]["ffn"]

    def patch(site, layer, values):
        if layer in (1, 2):
            values[rows, :1500] = states[layer, given, :1500]

    ours = t5.steered(patch="ffn/1-2:0-1499", patch_from=[donor], words=[[4]]).log_probs(source, target)
    np.testing.assert_allclose(ours, hooked_t5.log_probs(source, target, ["ffn"], patch), atol=2e-3)
    assert not np.allclose(ours, t5.log_probs(source, target), atol=0.02)


@given(texts, texts)
def test_a_widened_sentence_has_a_place_for_every_token_of_the_donor(words, others):
    sentence, donor = spelt(words), spelt(others)
    wide, old, places = widened(sentence, donor, frozenset(range(len(words))))
    found = [place for place in places if place is not None]
    assert found == sorted(found) and set(found) == set(range(len(donor.tokens)))
    assert wide.tokens == [1, *wide.ids, 2] and set(old) == set(range(len(sentence.tokens)))
    assert list(wide.word_of_piece) == sorted(wide.word_of_piece)


@pytest.mark.parametrize(("site", "layer"), [("layer", 0), ("residual", 3)])
def test_a_whole_layer_of_a_longer_word_is_spliced_in_as_with_transformers_hooks(t5, site, layer):
    """T5 spells "he" in two pieces and "she" in one. Neurons are held too, at the splice and above it."""
    target = t5.translate(HE, beam=1, raw=True)
    own, given = (hooked_t5.read(line, target, [site])[2][site][layer] for line in (SHE, HE))

    def splice(_, at, values, is_held=False):
        if at == layer:
            values[:] = torch.cat([own[:9], given[9:11], own[10:]])
        if is_held and at in (layer, layer + 1):
            values[hooked_t5.PREFIX_TOKENS :, :50] = 0

    patched = t5.steered(patch=f"{site}/{layer}:*", patch_from=[HE], words=[[4]])
    ours = patched.steered(ablate=f"{site}/{layer}-{layer + 1}:0-49").log_probs(SHE, target)
    wanted = hooked_t5.log_probs(HE, target, [site], lambda *call: splice(*call, is_held=True))
    np.testing.assert_allclose(ours, wanted, atol=2e-3)
    found, (scores, ids, _) = patch_map(t5, SHE, HE, site), hooked_t5.read(HE, target, [site], splice)
    rivals = hooked_t5.read(SHE, target)[0].argmax(dim=1)
    margin = (scores.gather(1, ids[:, None]) - scores.gather(1, rivals[:, None])).sum()
    assert found.margins[layer, 4] == pytest.approx(margin.item(), abs=5e-3)


SHORT = ["The fox saw the dog .", "The fox saw the dog .", "The king found the fox"]
LONG = ["The fox saw the dog .", "The tired fox saw the dog often .", "The king found the old fox ."]


def test_the_embeddings_of_every_word_give_the_donor_with_the_words_that_it_adds(models, t5):
    """Neither model puts a position into its embeddings, so the unpatched EOS is the donor's too."""
    words = [list(range(len(line.split()))) for line in SHORT]
    for model in (models["lstm"], t5):
        found = model.steered(patch="embedding/0:*", patch_from=LONG, words=words).log_probs(SHORT, LONG)
        np.testing.assert_allclose(np.concatenate(found), np.concatenate(model.log_probs(LONG, LONG)), atol=1e-3)


@pytest.mark.parametrize("name", ["wmt", "multilingual"])
def test_a_splice_is_the_same_alone_in_a_batch_and_in_fairseqs_search(models, name):
    def scores(model, rows):
        patched = model.steered(patch="*:*", patch_from=LONG[rows], words=[[1, 4]] * len(LONG[rows]))
        return [each["score"].item() for each in patched.score(SHORT[rows], beam=2, max_len_a=0, max_len_b=12)]

    fast = models[name]
    slow = Translator(fast.cfg, fast.task, list(fast.models), fast_path=False)
    alone = [score for row in range(3) for score in scores(fast, slice(row, row + 1))]
    assert scores(slow, slice(3)) == pytest.approx(alone, abs=1e-3)
    assert alone[0] != pytest.approx(alone[1], abs=1e-4)


def test_a_patch_in_the_decoder_takes_the_donors_states_on_the_same_output(t5):
    target = "Die Frau sagte, sie sei müde."
    states = hooked_t5.read(SHE, target, ["cross-heads"])[2]["cross-heads"]

    def patch(site, layer, values):
        if layer == 4:
            values[:, :256] = states[layer, :, :256]

    ours = t5.steered(patch="cross-heads/4:h0-3", patch_from=[SHE]).log_probs(HE, target)
    np.testing.assert_allclose(ours, hooked_t5.log_probs(HE, target, ["cross-heads"], patch), atol=2e-3)


@pytest.mark.parametrize("neurons", ["2:*", "final/0:*", "decoder-layer/5:*"])
def test_all_of_one_layer_gives_t5s_donors_translation_at_any_length(t5, neurons):
    lines = [HE, SHE, "It rains.", "The workers demanded higher wages."]
    donors = [SHE, HE, "It will not have rained by then.", "The workers demand higher wages."]
    assert t5.steered(patch=neurons, patch_from=donors).translate(lines, raw=True) == t5.translate(donors, raw=True)


@pytest.mark.parametrize("is_fast", [True, False])
@pytest.mark.parametrize("name", ["post", "wmt", "multilingual", "lstm"])
def test_all_of_one_layer_gives_the_donors_scores_on_every_kind_of_model(models, name, is_fast):
    model = Translator(models[name].cfg, models[name].task, list(models[name].models), fast_path=is_fast)
    # Short enough that no source's own length sets the limit.
    search = {"beam": 3, "max_len_a": 0, "max_len_b": 12}
    wanted = [each["score"].item() for each in model.score(DONORS, **search)]
    for neurons in ("embedding/0:*" if name == "lstm" else "0:*", "decoder-final/0:*"):
        found = model.steered(patch=neurons, patch_from=DONORS).score(LINES, **search)
        assert [each["score"].item() for each in found] == pytest.approx(wanted, abs=1e-3)


@pytest.mark.parametrize("name", ["post", "lstm"])
def test_a_sentence_that_is_its_own_donor_does_not_change(models, name):
    model, targets = models[name], sentences(TEST_LINES, seed=2, suffix="_de")
    every = [f"{site}/*:0-9" for site in model.info.shapes]
    patched = model.steered(patch=every, patch_from=LINES).log_probs(LINES, targets)
    np.testing.assert_allclose(np.concatenate(patched), np.concatenate(model.log_probs(LINES, targets)), atol=1e-3)


def test_a_dump_keeps_the_sources_words_and_lower_layers(t5):
    (patched,) = t5.steered(patch="2:*", patch_from=[SHE]).recordings([HE], "layer,decoder-final", beam=1)
    own, donor = t5.recordings([HE, SHE], "layer,decoder-final", beam=1)
    assert (patched.words, patched.output_words) == (own.words, donor.output_words)
    np.testing.assert_allclose(patched["layer"][:3], [*own["layer"][:2], donor["layer"][2]], atol=1e-2, rtol=1e-4)


@pytest.mark.parametrize("flags", [[], ["--no-fast-path"], ["--print-alignment"], ["--replace-unk"]])
def test_fairseqs_commands_patch_each_line_from_its_own_donor(toy, models, tmp_path, flags):
    (tmp_path / "donors").write_text("\n".join(DONORS))
    wanted = fairseq("interactive", toy("post"), stdin="\n".join(DONORS)).texts
    patch = [*flags, "--batch-size=4", "--patch-from", tmp_path / "donors", "--patch-neurons=0:*"]
    assert fairseq("interactive", toy("post"), *patch, "--buffer-size=8", stdin="\n".join(LINES)).texts == wanted
    assert fairseq("generate", toy("post"), *patch).texts == wanted


@pytest.mark.parametrize(
    ("donors", "message"),
    [
        (DONORS[:1], "donors has 1 lines and the input has more"),
        (DONORS[:3], "donors has 3 lines and the input has 2"),
        (["", DONORS[0]], "donors, line 1: the donor is blank"),
        ([DONORS[0], "fox " * 200], "donors, line 2: 201 tokens"),
    ],
)
def test_donors_that_do_not_fit_are_named(toy, tmp_path, donors, message):
    (tmp_path / "donors").write_text("\n".join(donors))
    flags = ["--model", toy("post"), "--patch-from", tmp_path / "donors", "--patch-neurons=0:1", "--raw"]
    assert message in neuron_steer("translate", *flags, stdin="\n".join(LINES[:2])).error


@pytest.mark.parametrize("neurons", ["ffn/0:1", "decoder-ffn/0:1"])
def test_patches_are_freed_with_their_batch_and_wait_for_no_garbage_collection(models, neurons):
    model = models["post"].steered(patch=neurons, patch_from=DONORS)
    gc.collect()
    gc.disable()
    try:
        model.log_probs(LINES, LINES)
        assert not [each for each in gc.get_objects() if type(each) is Patch]
    finally:
        gc.enable()


def test_a_patch_needs_both_its_neurons_and_its_donors(models):
    with pytest.raises(UserError, match="go together"):
        models["post"].steered(patch="0:1")
    with pytest.raises(UserError, match="give a list of lines"):
        models["post"].steered(patch="0:1", patch_from="The fox .")
