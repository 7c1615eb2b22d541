"""The NEURONS and inline syntaxes, and how settings choose neurons and steps."""

import contextlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fairseq_neuron_steer import Ranking, Steering, UserError
from fairseq_neuron_steer.edits.aiming import Aim, inline_aims, parse_inline, split_inline
from fairseq_neuron_steer.edits.model_info import ModelInfo
from fairseq_neuron_steer.edits.neurons import parse_neurons
from fairseq_neuron_steer.edits.plan import Plan
from fairseq_neuron_steer.edits.settings import SteeringSettings

MODEL = ModelInfo("abc", {"layer": (4, 10), "ffn": (4, 30)})
RANDOM = torch.Generator().manual_seed(0)
VECTOR, START = torch.randn(4, 10, generator=RANDOM), torch.randn(4, 10, generator=RANDOM) * 100
RANKING = Ranking.from_scores(np.arange(40).reshape(4, 10) ** 2 % 41, fingerprint="abc")
STEERING = Steering("mean-diff", {"vector": VECTOR, "mean_from": START}, RANKING)

entries = st.tuples(st.sampled_from(["", "ffn/", "FFN/"]), st.integers(0, 3), st.integers(0, 5), st.integers(0, 4))


def plan(vector=STEERING, **settings):
    return Plan.build(SteeringSettings([vector], **settings), [MODEL])


def step(**settings):
    (addition,) = plan(**settings).interventions
    changes = [addition.edit.change(layer, torch.zeros(1, 1, 10), None) for layer in range(4)]
    return torch.stack(changes) * addition.neurons * addition.amount


@given(chosen=st.lists(entries, min_size=1, max_size=6), separator=st.sampled_from([",", ", ", ";", " ", "\n"]))
def test_a_list_names_exactly_its_neurons(chosen, separator):
    typed = separator.join(
        f"{site}{layer}:{unit}" + f"-{unit + more}" * bool(more) for site, layer, unit, more in chosen
    )
    wanted = {
        ("ffn" if site else "layer", layer, u)
        for site, layer, unit, more in chosen
        for u in range(unit, unit + more + 1)
    }
    masks = parse_neurons(typed, MODEL)
    assert {(site, *place) for site, mask in masks.items() for place in mask.nonzero().tolist()} == wanted


@given(st.text("0123:-,/ fn%=@.*\t٣", max_size=12))
def test_any_text_is_understood_or_refused_in_words(typed):
    with contextlib.suppress(UserError):
        assert all(mask.any() for mask in parse_neurons(typed, MODEL).values())
    with contextlib.suppress(UserError):
        assert parse_inline(typed, ["f", "n"], list("abc")).keys() <= {"f", "n"}


def test_files_masks_and_rankings_name_the_same_neurons(tmp_path):
    wanted = torch.from_numpy(RANKING.select(4, "bottom"))
    listed = "\r\n".join(f"{layer} : {unit}  # note" for layer, unit in wanted.nonzero().tolist())
    (tmp_path / "list.txt").write_text(f"Neurons\r\n\r\n{listed}", encoding="utf-16")
    torch.save(wanted, tmp_path / "mask.pt")
    np.save(tmp_path / "mask.npy", wanted.numpy())
    RANKING.save(tmp_path / "r.json")
    STEERING.save(tmp_path / "s.pt")
    for spec in ("list.txt", "mask.pt", "mask.npy", "r.json:bottom:10%", "s.pt:bottom:4", "r.json:Bottom:10 %"):
        assert torch.equal(parse_neurons(f"{tmp_path}/{spec}", MODEL)["layer"], wanted)
    (tmp_path / "bad.txt").write_text("1:2\n1,3\n")
    causes = {"bad.txt": "line 2", "r.json": "how many", "gone.json:5%": "no such file", "r.json:random:3": "FILE:30"}
    for spec, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            parse_neurons(f"{tmp_path}/{spec}", MODEL)


aims = st.builds(Aim, st.floats(-5, 5), st.none() | st.frozensets(st.integers(0, 8), min_size=1))


@given(st.dictionaries(st.sampled_from(["past", "a-b", "x2"]), aims, min_size=1))
def test_inline_settings_read_back(wanted):
    typed = ",".join(
        f"{name}={aim.strength}" + (f"@{','.join(map(str, aim.words))}" if aim.words else "")
        for name, aim in wanted.items()
    )
    settings, rest = split_inline(f"{typed}\tx = 1\tmore")
    assert (parse_inline(settings, wanted, list("abcdefghi")), rest) == (wanted, "x = 1\tmore")


def test_an_edit_is_aimed_by_the_word_itself():
    words = ["The", "Doctor's", "son", "thanked", "the", "<b>doctor</b>,", "not", "the", "doctors."]
    assert parse_inline("f=1@doctor,2;n=1@DOCTORS", ["f", "n"], words) == {
        "f": Aim(1, frozenset({1, 2, 5})),
        "n": Aim(1, frozenset({8})),
    }
    with pytest.raises(UserError, match="no word 'nurse'"):
        parse_inline("f=1@nurse", ["f"], words)


@pytest.mark.parametrize("is_on", [False, True])
@pytest.mark.parametrize("line", ["E=mc2 is famous.", "Name\tvalue", "Past events matter.\tyes", "a@b.org\twrote"])
def test_text_with_an_equals_sign_or_a_tab_is_not_a_setting(line, is_on):
    assert split_inline(line) == (None, line)
    assert inline_aims(line, ["past"], is_on, ["a"]) is None


@pytest.mark.parametrize(
    "start", ["past=1 ", "past@1\t", "past@1 ", "Past\t", "past:1\t", "past 1\t", "past=x\t", "pst=1\t"]
)
def test_a_mistyped_setting_is_refused(start):
    with pytest.raises(UserError, match=r"NAME=STRENGTH|use one of past"):
        inline_aims(start + "The bell rings.", ["past"], True, ["a"])


@pytest.mark.parametrize("start", ["past=1\t", "past@1\t", "other=0.5@1,2;past=1\t"])
def test_a_setting_is_refused_where_nothing_would_follow_it(start):
    with pytest.raises(UserError, match="add --steer-inline"):
        inline_aims(start + "The bell rings.", [], False, ["a"])


@given(
    count=st.integers(0, 39),
    seed=st.integers(0, 9),
    order=st.sampled_from(["top", "bottom", "random", "random-by-layer"]),
)
def test_every_order_takes_the_count_and_grows_by_adding(count, seed, order):
    mask, larger = RANKING.select(count, order, seed), RANKING.select(count + 1, order, seed)
    assert mask.sum() == count and (larger >= mask).all()
    if order == "random-by-layer":
        assert mask.sum(axis=1).tolist() == RANKING.select(count).sum(axis=1).tolist()


def test_alpha_scales_the_whole_vector_before_neurons_are_chosen():
    torch.testing.assert_close(
        step(alpha=2, topk="25%"), 2 * VECTOR / VECTOR.norm() * torch.from_numpy(RANKING.select(10))
    )


def test_a_random_direction_keeps_the_length_and_follows_its_seed():
    first, again, other = (step(direction="random", seed=seed) for seed in (1, 1, 2))
    assert torch.equal(first, again) and first.norm() == pytest.approx(VECTOR.norm())
    assert torch.cosine_similarity(first.flatten(), other.flatten(), dim=0) < 0.9


def test_a_sparse_file_adds_nothing_beyond_its_own_neurons():
    own = torch.from_numpy(RANKING.select(3))
    clamp = Steering("clamp", {"values": VECTOR, "neurons": own}, RANKING)
    assert torch.equal(plan(clamp, topk="50%").interventions[0].neurons, own)


def test_plans_that_edit_alike_have_one_digest():
    nothing = Plan.build(SteeringSettings(), [MODEL]).digest()
    assert plan(topk="0%").digest() == plan(strength=0).digest() == nothing
    assert plan(topk="100%", order="random").digest() == plan().digest()
    different = [
        plan(),
        plan(topk=5),
        plan(strength=2),
        plan(alpha=1),
        plan(ablate="0:0"),
        plan(words=[[1]]),
        plan(-VECTOR),
    ]
    assert len({nothing, *(each.digest() for each in different)}) == 8
