import copy

import pytest
import torch
import torch.nn.functional as F
from fairseq.models.transformer import TransformerModel

from fairseq_neuron_steer import Translator, steer
from fairseq_neuron_steer.engine import packed as kernels
from fairseq_neuron_steer.engine.requests import Search
from tests.support import collated
from tests.toy import sentences

LINES = sentences(12)
PUSH = torch.linspace(-3, 3, 64).view(2, 32)


def teacher_forced(model):
    sample, _ = collated(model, LINES[:4])
    network = model.models[0]
    logits = network(**sample["net_input"], prev_output_tokens=sample["net_input"]["src_tokens"][:, -4:])[0]
    return logits, torch.autograd.grad(logits.square().sum(), list(network.parameters()))


def test_a_model_is_untouched_after_fast_steered_decoding(toy):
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


@pytest.mark.parametrize(
    "change",
    [
        lambda decoder: decoder.layers[1].fc2.weight.data.zero_(),
        lambda decoder: decoder.layers[0].encoder_attn.out_proj.weight.data[3, 5].fill_(500),
        lambda decoder: decoder.output_projection.weight.data.copy_(decoder.output_projection.weight.data.flip(0)),
        lambda decoder: setattr(decoder.layers[1], "fc2", torch.nn.Linear(64, 32)),
        lambda decoder: decoder.load_state_dict({key: -value for key, value in decoder.state_dict().items()}, False),
        lambda decoder: torch.optim.SGD(decoder.parameters(), lr=1, weight_decay=0.9).step(),
    ],
    ids=["zeroed", "one value", "rows swapped", "module replaced", "state dict", "optimiser step"],
)
def test_changed_weights_are_packed_again(toy, change):
    model = Translator.load(toy("post"), device="cpu")
    plain = Translator(model.cfg, model.task, list(model.models), fast_path=False)

    def scores(translator):
        return torch.stack([best["score"] for best, *_ in translator.generate([model.encode(LINES[0])], max_len_b=9)])

    before = scores(model)
    for weight in model.parameters():
        weight.grad = torch.zeros_like(weight)
    change(model.models[0].decoder)
    torch.testing.assert_close(scores(model), scores(plain), atol=1e-3, rtol=1e-3)
    assert not torch.allclose(scores(model), before, atol=1e-4)


def test_the_fingerprint_follows_the_weights(toy):
    model, other = (Translator.load(toy(name), device="cpu") for name in ("post", "post-seed2"))
    assert model.info.fingerprint != other.info.fingerprint
    model.models[0].load_state_dict(other.models[0].state_dict())
    assert model.info.fingerprint == other.info.fingerprint


def test_a_runaway_translation_stops_at_its_own_limit_in_any_batch(toy):
    def tokens(model, lines):
        requests = model.requests(lines, search=Search(1, options=(("unkpen", -99),)))
        return [result.hypotheses[0]["tokens"].tolist() for result in model.run(requests)]

    lines = ["fox", " ".join(LINES[:3])]
    for fast_path in (True, False):
        model = Translator.load(toy("pre"), fast_path=fast_path)
        together = tokens(model, lines)
        assert [len(each) for each in together] == [3 * (len(line.split()) + 1) + 11 for line in lines]
        assert together[:1] == tokens(model, lines[:1])


def test_steer_works_on_a_model_from_fairseqs_hub(toy):
    ours = Translator.load(toy("post"), device="cpu")
    hub = TransformerModel.from_pretrained(str(toy("post")))
    before = hub.translate(LINES)
    with steer(hub, PUSH, topk="50%"), ours.steer(PUSH, topk="50%"):
        assert hub.translate(LINES) == ours.translate(LINES, max_len_a=0, max_len_b=200) != before
        assert hub.generate([hub.encode(LINES[0])])[0][0]["attention"].numel()
        assert hub.translate(LINES[0], verbose=True, max_len_a=3, max_len_b=10) == ours.translate(LINES[0])
    assert hub.translate(LINES) == before


def test_an_edit_of_nothing_leaves_the_hubs_length_limit_as_it_is(toy):
    hub = TransformerModel.from_pretrained(str(toy("post")))
    runaway = hub.translate(LINES[0], beam=1, unkpen=-99)
    with steer(hub, PUSH, strength=0):
        assert hub.translate(LINES[0], beam=1, unkpen=-99) == runaway and len(runaway.split()) == 200


@pytest.mark.parametrize(("pack", "tolerance"), [(kernels._float32, 1e-5), (kernels._int8, 0.03)])
def test_packed_products_match_torchs_row_by_row(pack, tolerance):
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
    exact, rough = Translator.load(toy("post"), device="cpu"), Translator.load(toy("post"), precision=precision)
    assert rough.translate(LINES) == exact.translate(LINES)
    error = abs(next(rough.activations(LINES[0])) - next(exact.activations(LINES[0]))).max()
    assert 1e-4 < error < 0.2
