import copy

import pytest
import torch
import torch.nn.functional as F
from fairseq.models.transformer import TransformerModel
from hypothesis import given
from hypothesis import strategies as st

from fairseq_neuron_steer import Translator, steer
from fairseq_neuron_steer.modeling import kernels
from fairseq_neuron_steer.modeling.decoding import Decoding
from fairseq_neuron_steer.modeling.search import ShortlistSearch
from tests.toy import sentences

LINES = sentences(12)
PUSH = torch.linspace(-3, 3, 64).view(2, 32)


def teacher_forced(model):
    sample, _ = next(model.samples(list(model.sentences(LINES)), 4, 100))
    network = model.models[0]
    logits = network(**sample["net_input"], prev_output_tokens=sample["net_input"]["src_tokens"][:, -4:])[0]
    return logits, torch.autograd.grad(logits.square().sum(), list(network.parameters()))


def test_a_model_is_untouched_after_tuned_steered_decoding(toy):
    model = Translator.load(toy("post"), device="cpu")
    network = model.models[0]
    before = copy.deepcopy(network.state_dict()), teacher_forced(model), model.translate(LINES, beam=2)
    attributes = [set(vars(module)) for module in network.modules()]
    with model.steer(PUSH, ablate="residual/0:1"):
        assert model.translate(LINES, beam=3) != before[2]
    torch.testing.assert_close((network.state_dict(), teacher_forced(model)), before[:2], atol=0, rtol=0)
    assert model.translate(LINES, beam=2) == before[2]
    assert [set(vars(module)) for module in network.modules()] == attributes
    assert not any(module._forward_hooks for module in copy.deepcopy(network).half().modules())


def test_the_tuned_decoder_runs_by_default_but_yields_to_a_users_hook(toy, monkeypatch):
    steps, step = [], Decoding.step
    monkeypatch.setattr(Decoding, "step", lambda *args: steps.append(1) or step(*args))
    model = Translator.load(toy("post"), device="cpu")
    wanted = model.translate(LINES)
    assert steps
    steps.clear()
    with model.models[0].decoder.layers[0].register_forward_hook(lambda *_: None):
        assert model.translate(LINES) == wanted
    assert Translator.load(toy("post"), fast_path=False).translate(LINES) == wanted
    assert not steps


def test_changed_weights_are_packed_again(toy):
    model = Translator.load(toy("post"), device="cpu")
    before = model.translate(LINES)
    other = Translator.load(toy("post-seed2"), device="cpu").models[0].decoder.state_dict()
    model.models[0].decoder.load_state_dict(other)
    plain = Translator(model.cfg, model.task, list(model.models), fast_path=False)
    assert model.translate(LINES) == plain.translate(LINES) != before


def test_a_runaway_translation_stops_at_its_own_limit_in_any_batch(toy):
    lines = ["fox", " ".join(LINES[:3])]
    for fast_path in (True, False):
        model = Translator.load(toy("pre"), fast_path=fast_path)
        together = list(model.translate_tokens(lines, beam=1, unkpen=-99))
        assert [len(tokens) for tokens in together] == [3 * (len(line.split()) + 1) + 11 for line in lines]
        assert together[0].tolist() == next(model.translate_tokens(lines[:1], beam=1, unkpen=-99)).tolist()


def test_steer_works_on_a_model_from_fairseqs_hub(toy):
    ours = Translator.load(toy("post"), device="cpu")
    hub = TransformerModel.from_pretrained(str(toy("post")))
    before = hub.translate(LINES)
    with steer(hub, PUSH, topk="50%"), ours.steer(PUSH, topk="50%"):
        assert hub.translate(LINES) == ours.translate(LINES) != before
        assert hub.generate([hub.encode(LINES[0])])[0][0]["attention"].numel()
        assert hub.translate(LINES, verbose=True, max_len_a=3, max_len_b=10)[0] == ours.translate(LINES[0])
    assert hub.translate(LINES) == before


@pytest.mark.parametrize(
    ("pack", "tolerance"), [(kernels._float32, 1e-5), (kernels._bfloat16, 0.02), (kernels._int8, 0.03)]
)
def test_packed_products_match_torchs_row_by_row(pack, tolerance):
    if pack is kernels._bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        pytest.skip("oneDNN has no bf16 on this processor")
    torch.manual_seed(0)
    weight, bias, x = torch.randn(70, 96), torch.randn(70), torch.randn(2, 3, 96) * torch.tensor([[1.0], [30], [1e4]])
    product = pack(weight, bias)
    for relu in (False, True):
        wanted = F.linear(x, weight, bias)
        error = product(x, relu) - (wanted.relu() if relu else wanted)
        assert (error.norm(dim=-1) / wanted.norm(dim=-1)).max() < tolerance
    torch.testing.assert_close(product(x[0, :1], False), product(x, False)[0, :1], atol=tolerance * 10, rtol=0)


def test_packed_layers_pass_the_right_gradient_to_their_input():
    torch.manual_seed(0)
    weight, bias, x = torch.randn(20, 12), torch.randn(20), torch.randn(3, 5, 12, requires_grad=True)
    outputs = kernels.PackedLinear(weight, bias, "fp32")(x), F.linear(x, weight, bias)
    torch.testing.assert_close(
        *(torch.autograd.grad(output.relu_().square().sum(), x) for output in outputs), atol=1e-3, rtol=1e-4
    )


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_lower_precisions_translate_the_grammar(toy, precision):
    assert Translator.load(toy("post"), precision=precision).translate(LINES) == sentences(12, suffix="_de")


@given(vocabulary=st.integers(5, 3000), beam=st.integers(1, 8), seed=st.integers(0, 99))
def test_the_shortlist_holds_the_specials_and_each_rows_best_tokens(vocabulary, beam, seed):
    lprobs = torch.randn(3, vocabulary, generator=torch.Generator().manual_seed(seed))
    search = ShortlistSearch(None, vocabulary, beam)
    for row, listed in zip(lprobs, search.shortlist(lprobs).tolist(), strict=True):
        assert listed[:4] == [0, 1, 2, 3] and len(set(listed)) == search.width
        assert set((row[4:].argsort(descending=True)[: 2 * beam] + 4).tolist()) <= set(listed)
