"""Which edits a call gets: in threads, in tasks, after its block, and in a direct forward pass."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from fairseq.models.transformer import TransformerModel

from fairseq_neuron_steer import Translator, UserError, steer
from tests.support import collated
from tests.toy import sentences

LINES = sentences(4)
ONE, TEN = torch.ones(2, 32), torch.full((2, 32), 10.0)
PUSH = torch.linspace(-9, 9, 64).view(2, 32)


@pytest.fixture(scope="module")
def model(toy):
    return Translator.load(toy("post"), device="cpu")


@pytest.fixture(scope="module")
def shift(model):
    """What was added to each word of a line at the first layer, where the vectors above show as they are."""
    plain = next(model.activations(LINES[0]))

    def of(translator, line=LINES[0]):
        return np.round(next(translator.activations([line])) - plain)[0, :, 0].tolist()

    return of


def in_thread(call):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


def test_threads_with_overlapping_blocks_keep_their_own_edits(model, shift):
    meet = threading.Barrier(2, timeout=60)

    def work(vector):
        with model.steer(vector):
            meet.wait()
            seen = [(shift(model)[0], model.translate(LINES)) for _ in range(5)]
            meet.wait()
        return seen

    wanted = [[(vector[0, 0], model.steered(vector).translate(LINES))] * 5 for vector in (ONE, PUSH)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, (ONE, PUSH))) == wanted
    assert set(shift(model)) == {0}


def test_tasks_of_one_thread_keep_their_own_edits(model, shift):
    async def work(*vectors):
        with model.steer(*vectors):
            await asyncio.sleep(0)
            return shift(model)[0]

    async def bare():
        return shift(model)[0]

    async def together():
        return await asyncio.gather(work(ONE), work(TEN), bare())

    assert asyncio.run(together()) == [1, 10, 0]


def test_a_bare_call_from_another_thread_is_refused_and_the_yielded_model_carries_the_edits(model, shift):
    with model.steer(ONE) as steered:
        with pytest.raises(UserError, match="as steered"):
            in_thread(lambda: model.translate(LINES))
        assert in_thread(lambda: shift(steered))[0] == shift(steered)[0] == 1
        with model.steer(TEN):
            assert shift(steered)[0] == 11
    with model.steer(TEN):
        assert (shift(steered)[0], shift(model)[0]) == (1, 10)
    assert in_thread(lambda: shift(model))[0] == 0


def test_a_stream_has_the_edits_of_the_moment_it_was_made(model):
    plain, early = model.translate(LINES), model.translate_stream(LINES)
    with model.steer(PUSH):
        wanted, late, rows = model.translate(LINES), model.translate_stream(LINES), model.activations(LINES[0])
        assert list(early) == plain
    assert list(late) == wanted != plain
    np.testing.assert_array_equal(next(rows), next(model.steered(PUSH).activations(LINES[0])))


@torch.no_grad()
def test_a_direct_forward_pass_is_edited_inside_a_block_only(model):
    sample, _ = collated(model, LINES)
    network, inputs = model.models[0], sample["net_input"]
    previous = torch.full((len(LINES), 1), model.tgt_dict.eos())
    plain = network(**inputs, prev_output_tokens=previous)[0]
    real = inputs["src_tokens"].ne(model.src_dict.pad()).t()[..., None]
    with network.encoder.layers[0].register_forward_hook(lambda _layer, _inputs, output: output + real * PUSH[0]):
        by_hand = network(**inputs, prev_output_tokens=previous)[0]
    with model.steer(PUSH, layers=0):
        torch.testing.assert_close(network(**inputs, prev_output_tokens=previous)[0], by_hand)
    assert not torch.allclose(by_hand, plain, atol=0.1)
    assert torch.equal(network(**inputs, prev_output_tokens=previous)[0], plain)


def test_words_reach_sentences_split_earlier_and_each_block_has_its_own(model, shift):
    (sentence,) = model.sentences(LINES[0])
    with model.steer(ONE, words=[[0, 1]]), model.steer(TEN, words=[[1, 2]]):
        assert shift(model, sentence)[:4] == [1, 11, 10, 0]


def test_a_users_hook_sees_its_own_module_and_the_edit(model):
    layer, seen = model.models[0].encoder.layers[1], []
    with layer.register_forward_pre_hook(lambda module, inputs: seen.append((module, inputs[0]))):
        model.translate(LINES[0])
        model.steered(TEN).translate(LINES[0])
    assert [module for module, _ in seen] == [layer, layer]
    torch.testing.assert_close(seen[1][1] - seen[0][1], torch.full_like(seen[0][1], 10.0))


def test_a_site_that_the_model_bypasses_is_an_error(toy):
    model = Translator.load(toy("post"), device="cpu")
    for layer in model.models[0].encoder.layers:
        layer.forward = layer.forward
    with model.steer(ablate="ffn/0:1"), pytest.raises(UserError, match="never passed the site 'ffn'"):
        model.translate(LINES)


def test_a_hub_model_carries_its_edits_to_another_thread(toy, model):
    hub = TransformerModel.from_pretrained(str(toy("post")))
    with steer(hub, PUSH) as steered:
        found = in_thread(lambda: steered.translate(LINES, max_len_b=12))
    assert found == model.steered(PUSH).translate(LINES, max_len_a=0, max_len_b=12) != hub.translate(LINES)


def test_a_block_that_another_thread_closes_is_over(model, shift):
    def held_open():
        with model.steer(ONE):
            yield

    next(generator := held_open())
    assert shift(model)[0] == 1
    in_thread(generator.close)
    assert shift(model)[0] == 0
