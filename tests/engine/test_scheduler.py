"""The scheduler against fairseq's generator, and what it promises of batches, workers and failures."""

import threading
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fairseq_neuron_steer import Edit, Translator, UserError
from fairseq_neuron_steer.edits.settings import RecordSettings
from fairseq_neuron_steer.engine.cpu import decoding
from fairseq_neuron_steer.engine.requests import Search
from tests.toy import sentences

LINES = [*sentences(5), "fox", " ".join(sentences(3, seed=3))]
PUSH = torch.linspace(-1, 1, 64).view(2, 32)
NAMES = ["post", "pre", "wmt", "multilingual", "mbart"]
NEWS = [
    "Officials said on Tuesday that the bridge, built in 1962, would stay shut until spring.",
    "Nobody was hurt.",
    "Her third novel was turned down by eleven publishers before a small press took a chance on it.",
    "Can you tell me why the invoice was sent twice?",
]


@pytest.fixture(scope="module")
def pairs(toy):
    """Each model on the fast path, and the same weights on fairseq's modules."""
    models = {name: Translator.load(toy(name), None, "en", "de", device="cpu") for name in NAMES}
    return {name: (m, Translator(m.cfg, m.task, list(m.models), fast_path=False)) for name, m in models.items()}


def steps_taken():
    return mock.patch.object(decoding.Decoding, "step", autospec=True, side_effect=decoding.Decoding.step)


def run(model, lines, **fields):
    return list(model.run(model.requests(lines, **fields)))


def assert_same_hypotheses(ours, theirs, tolerance=1e-3):
    """Two hypotheses whose scores tie to rounding may change places."""
    assert len(ours) == len(theirs)
    by_tokens = {tuple(each["tokens"].tolist()): each for each in theirs}
    for one, other in zip(ours, theirs, strict=True):
        assert one["score"].item() == pytest.approx(other["score"].item(), abs=tolerance, rel=1e-4)
        same = by_tokens[tuple(one["tokens"].tolist())]
        torch.testing.assert_close(one["positional_scores"], same["positional_scores"], atol=tolerance, rtol=1e-4)


@settings(max_examples=40)
@given(
    name=st.sampled_from(NAMES),
    beam=st.integers(1, 6),
    options=st.fixed_dictionaries(
        {},
        optional={
            "lenpen": st.sampled_from([0.0, 0.6, 2.0]),
            "unkpen": st.sampled_from([-8.0, 3.0]),
            "temperature": st.sampled_from([0.5, 3.0]),
            "unnormalized": st.booleans(),
            "min_len": st.integers(0, 4),
            "max_len_a": st.sampled_from([0, 0.5]),
            "max_len_b": st.integers(4, 12),
        },
    ),
)
def test_every_hypothesis_is_fairseqs(pairs, name, beam, options):
    search = Search(beam, options=tuple(options.items()))
    fast, plain = (model.steered(PUSH, any_model=True, ablate="ffn/0:0-5") for model in pairs[name])
    with steps_taken() as step:
        ours = run(fast, LINES, search=search)
    assert step.called
    for one, other in zip(ours, run(plain, LINES, search=search), strict=True):
        assert_same_hypotheses(one.hypotheses, other.hypotheses)
        assert one.cut_off == other.cut_off


@pytest.mark.parametrize("name", [*NAMES, "t5"])
def test_every_site_is_edited_and_recorded_as_the_modules_do(pairs, t5, name):
    both = pairs.get(name) or (t5, Translator(t5.cfg, t5.task, list(t5.models), fast_path=False))
    record, scale = RecordSettings(None, "all", "token"), 1e-4 if name in pairs else 0.1
    fields = {"record": record, "search": Search(2, options=(("max_len_a", 0), ("max_len_b", 4)))}
    assert both[0].engine.fast_path().scheduler()
    for site in both[0].engine.describe()[0].shapes:
        fast, plain = (run(model.steered(set=f"{site}/0:0-19=2"), LINES[:3], **fields) for model in both)
        for one, other in zip(fast, plain, strict=True):
            torch.testing.assert_close(one.recording.values, other.recording.values, atol=2 * scale, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("post", lambda net: setattr(net.decoder, "output_layer", lambda x: -net.decoder.output_projection(x))),
        ("post", lambda net: setattr(net.encoder.layers[0].final_layer_norm, "eps", 9.0)),
        ("post", lambda net: setattr(net.encoder.layers[0], "activation_fn", torch.tanh)),
        ("t5", lambda net: setattr(net.encoder.layers[0], "ffn_site", torch.nn.Tanh())),
        ("t5", lambda net: setattr(net.encoder, "task_prefix", net.encoder.task_prefix[:2])),
    ],
)
def test_a_change_to_the_models_modules_is_never_passed_over(toy, name, change):
    model = Translator.load("t5-small" if name == "t5" else toy(name), device="cpu")
    plain, options = Translator(model.cfg, model.task, list(model.models), fast_path=False), {"beam": 1, "max_len_b": 2}
    before = model.score(LINES[0], **options)["score"].item()
    change(model.models[0])
    after = model.score(LINES[0], **options)["score"].item()
    assert after == pytest.approx(plain.score(LINES[0], **options)["score"].item(), abs=1e-3) and after != before


def test_tokens_that_the_model_lacks_never_reach_the_kernels(pairs):
    model = pairs["post"][0]
    with pytest.raises((UserError, IndexError)):
        model.generate([torch.tensor([-7, 2])])
    with pytest.raises((RuntimeError, IndexError)):
        model.generate([model.encode("fox")], inference_step_args={"prefix_tokens": torch.tensor([[10**8]])})


def test_an_edit_may_call_the_model(pairs):
    model = pairs["post"][0]
    donor = model.steered()
    edit = Edit("donor", lambda layer, *_: torch.from_numpy(next(donor.activations("fox"))[layer, 0]))
    wanted = model.steered(torch.from_numpy(next(model.activations("fox"))[:, 0])).translate(LINES[:2])
    assert model.steered(edit).translate(LINES[:2]) == wanted


def test_t5_has_the_plain_hypotheses_and_units_through_its_int8_screens(t5):
    plain = Translator(t5.cfg, t5.task, list(t5.models), fast_path=False)
    fields = {"search": Search(3), "record": RecordSettings(None, "ffn,final", "token")}
    both = (run(model.steered("passive2active"), NEWS, **fields) for model in (t5, plain))
    for one, other in zip(*both, strict=True):
        assert_same_hypotheses(one.hypotheses, other.hypotheses, 0.01)
        torch.testing.assert_close(one.recording.values, other.recording.values, atol=0.02, rtol=1e-3)


def test_a_result_is_the_same_bit_for_bit_in_any_batch_and_on_any_number_of_workers(pairs, monkeypatch):
    model = pairs["pre"][0]
    requests = [
        request
        for number, line in enumerate(sentences(90))
        for request in model.steered(PUSH, strength=number % 3).requests([line], search=Search(1 + number // 30))
    ]
    found = []
    for threads, nodes in ((1, 8192), (3, 8)):
        monkeypatch.setattr(decoding, "_FIRST_NODES", nodes)
        fresh = Translator(model.cfg, model.task, list(model.models))
        with mock.patch("fairseq_neuron_steer.engine.cpu.scheduler.torch", wraps=torch) as seen:
            seen.get_num_threads.return_value = threads
            found.append([result.hypotheses for result in fresh.run(requests)])
    found.append([next(model.run([request])).hypotheses for request in requests])
    torch.testing.assert_close(found[:2], found[1:], atol=0, rtol=0)


@pytest.mark.parametrize("options", [{"sampling": True}, {"no_repeat_ngram_size": 2}, {"beam": 70}])
def test_other_searches_go_to_fairseqs_generator(pairs, options):
    with steps_taken() as step:
        assert all(pairs["post"][0].translate(LINES[:2], **options))
    assert not step.called


@pytest.mark.parametrize("stack", ["encoder", "decoder"])
def test_a_users_hook_is_never_passed_over(pairs, stack):
    model, calls = pairs["post"][0], []
    wanted = model.translate(LINES)
    with getattr(model.models[0], stack).layers[0].fc1.register_forward_hook(lambda *_: calls.append(1)):
        assert model.translate(LINES) == wanted
    assert calls


def test_a_users_edit_sees_each_sentence_through_all_its_layers_in_turn(pairs):
    layers = []
    edit = Edit("log", lambda layer, hidden, editable: layers.append(layer) or torch.zeros(32))
    pairs["post"][0].steered(edit).translate(sentences(60))
    assert layers == [0, 1] * 60


def test_a_failing_edit_fails_its_own_request_only(pairs):
    model = pairs["post"][0]
    bad = model.steered(Edit("bad", lambda *_: 1 / 0))
    results = model.run([*model.requests(LINES, search=Search()), *bad.requests(LINES[:1], search=Search())])
    assert [next(results).text for _ in LINES] == model.translate(LINES)
    with pytest.raises(ZeroDivisionError):
        next(results)
    with pytest.raises(UserError, match="line 1: the edits make the activations overflow"):
        model.steered(PUSH, strength=3e38).translate(LINES)
    assert model.translate(LINES) == pairs["post"][1].translate(LINES)


def test_a_stream_reads_only_so_far_ahead_and_leaves_no_worker_or_node_behind(pairs):
    model, read, threads = pairs["post"][0], [], torch.get_num_threads()
    stream = model.translate_stream((read.append(1) or LINES[0] for _ in range(1_000_000)), raw=True)
    assert next(stream) and len(read) <= 256 * threads
    del stream
    for thread in threading.enumerate():
        if thread.name == "neuron-steer worker":
            thread.join()
    workers = [worker._decoding for worker in model.engine.fast_path().scheduler()._idle if worker._decoding]
    assert workers and all(each._free[0] == len(each._nodes) for each in workers)
    later = []
    (thread := threading.Thread(target=lambda: later.append(torch.get_num_threads()))).start()
    thread.join()
    assert later == [threads]
