"""Settings checked against a model and turned into edits, all before any decoding."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.aiming import Aim, WordNumbers, inline_aims
from fairseq_neuron_steer.edits.interventions import REGISTERED_EDITS, Aims, Edit, Intervention
from fairseq_neuron_steer.edits.methods import METHODS
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE, ModelInfo, makers_of
from fairseq_neuron_steer.edits.neurons import owners_of, parse_neurons
from fairseq_neuron_steer.edits.patching import Donors
from fairseq_neuron_steer.edits.ready import is_ready_name, members_with
from fairseq_neuron_steer.edits.settings import SteeringSettings
from fairseq_neuron_steer.edits.steering import FileEdit, Steering, load_ranking
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.text.ranges import parse_numbers
from fairseq_neuron_steer.text.sentences import Sentence


@dataclass(frozen=True, eq=False)
class Plan:
    """What one command or block asks for. `words` restrict its own edits, and those of `outer` blocks add to them."""

    interventions: Sequence[Intervention] = ()
    words: WordNumbers | None = None
    inline: bool = False
    outer: Plan | None = None
    donors: Donors | None = None

    @classmethod
    def build(cls, settings: SteeringSettings, models: Sequence[ModelInfo], encoding: str = "utf-8") -> Plan:
        added = []
        for index, source in enumerate(settings.vectors):
            for member, vector in _by_member(source, models, settings.any_model).items():
                name = _name(source, vector)
                edit, neurons, strength = _addition(vector, name, settings, index, models[member], encoding)
                added.append(Intervention(member, edit.site, neurons, strength, edit))
        for member in range(len(models)):
            names = [each.edit.name for each in added if each.edit and each.member == member]
            if settings.vectors and not names:
                raise UserError(
                    f"member {member} of the ensemble has no steering file, and members' neurons are unrelated; "
                    "fit one for it (fit --checkpoint) and add another --steer-vector"
                )
            if settings.inline and len(set(names)) < len(names):
                raise UserError(
                    "two steering files have one name, so --steer-inline cannot tell them apart; rename one"
                )
        words = None if settings.words is None else WordNumbers(settings.words, encoding)
        interventions = [*added, *_held(settings, models, encoding), *_patched(settings, models, encoding)]
        if words is not None and (each := next((each for each in interventions if each.in_decoder), None)):
            raise UserError(f"--steer-words: {_cannot_aim(each)}")
        donors = None if settings.patch_from is None else Donors(settings.patch_from, encoding)
        return cls(interventions, words, settings.inline, donors=donors)

    def nested(self) -> Iterator[Plan]:
        """The outermost plan first, and this one last."""
        yield from self.outer.nested() if self.outer else ()
        yield self

    @cached_property
    def names(self) -> set[str]:
        return {each.edit.name for plan in self.nested() for each in plan.interventions if each.edit}

    @property
    def has_users_code(self) -> bool:
        return bool(self.names & REGISTERED_EDITS.keys())

    def aims(self, sentence: Sentence) -> Aims:
        """What this sentence gets. A line's own settings replace the plan's strengths."""
        if not sentence.words:
            return {}
        with located(sentence.place):
            is_inline = any(plan.inline for plan in self.nested())
            own = inline_aims(sentence.line, self.names, is_inline, sentence.words)
        aims = {}
        for plan in self.nested():
            words = None if plan.words is None else plan.words.of_line(sentence.index, sentence.words)
            for each in plan.interventions:
                if each.is_patch and plan.donors:
                    aim: Aim = plan.donors.of_line(sentence.index)
                elif each.edit is None:
                    aim = Aim(1.0)
                else:
                    aim = Aim(each.amount) if own is None else own.get(each.edit.name, Aim(0.0))
                aim = aim if words is None else aim.within(words)
                if each.in_decoder and aim.words is not None:
                    raise UserError(f"{sentence.place}: {_cannot_aim(each)}")
                if aim.strength and aim.words != frozenset() and each.masks:
                    aims[each] = aim
        return aims

    def check_count(self, lines: int) -> None:
        """Refuse word numbers or donors for more lines than the input had."""
        for by_line in (self.words, self.donors):
            if by_line is not None:
                by_line.check_count(lines)

    def digest(self) -> str:
        """Equal for plans that edit alike: 0% of the neurons is no edit, and 100% is the same in any order."""
        parts = [
            _hash(each.member, each.site, each.is_patch, each.amount, each.neurons, *_content(each.edit, self.inline))
            for each in self.interventions
            if each.masks and (each.amount or self.inline or each.edit is None)
        ]
        donors = self.donors if any(each.is_patch and each.masks for each in self.interventions) else None
        return _hash(
            sorted(parts), self.inline, *(each.lines if parts and each else None for each in (self.words, donors))
        )


def _by_member(source: Any, models: Sequence[ModelInfo], any_model: bool) -> dict[int, Steering | Edit]:
    """What a --steer-vector is for each member of an ensemble that it belongs to."""
    if is_ready_name(source) and source not in REGISTERED_EDITS:
        return {
            each: Steering.load(source, models[each], any_model)
            for each in members_with(str(source), models, any_model)
        }
    vector = _load_vector(source, models[0])
    if isinstance(vector, Edit):
        return dict.fromkeys(range(len(models)), vector)
    if vector.fingerprint is None and len({each.fingerprint_at(vector.site) for each in models}) > 1 and not any_model:
        raise UserError(
            f"{_name(source, vector)} names no model, and an ensemble's members have unrelated neurons; "
            "fit a file for each member, or pass --steer-any-model to add it to all"
        )
    return dict.fromkeys(makers_of(vector.fingerprint, models), vector)


def _load_vector(source: Any, model: ModelInfo) -> Steering | Edit:
    if isinstance(source, Steering | Edit):
        return source
    if isinstance(source, Tensor):
        # The tensor itself, so that a gradient reaches it.
        steering = Steering.from_tensor(source)
        return replace(steering, tensors={"vector": source}) if source.requires_grad else steering
    return REGISTERED_EDITS.get(str(source)) or Steering.load(source, model)


def _name(source: Any, vector: Steering | Edit) -> str:
    return vector.name if isinstance(source, Steering | Edit | Tensor) else str(source)


def _addition(
    vector: Steering | Edit, name: str, settings: SteeringSettings, index: int, model: ModelInfo, encoding: str
) -> tuple[Edit, Tensor, float]:
    """The edit, its neurons and its strength."""
    if isinstance(vector, Steering):
        model.check(name, vector.site, vector.shape, vector.fingerprint, settings.any_model)
        if not settings.any_model:
            model.check_languages(name, vector.attribute, vector.source_lang, vector.target_lang)
    site, shape = vector.site, model.shape(vector.site)
    seed = settings.of_vector(index, "seed", 0)
    neurons = torch.ones(shape, dtype=torch.bool)
    if (layers := settings.of_vector(index, "layers")) is not None:
        with located("--steer-layers"):
            chosen = parse_numbers(layers, "layer", shape[0])
        neurons &= torch.tensor([layer in chosen for layer in range(shape[0])])[:, None]
    if (spec := settings.of_vector(index, "mask")) is not None:
        with located("--steer-mask"):
            masks = parse_neurons(spec, model, site, encoding, settings.any_model)
            _check_site(next((other for other in masks if other != site), site), site, name)
        neurons &= masks[site]
    if layers is not None and not neurons.any():
        raise UserError("--steer-layers, with any --steer-mask, leaves no neuron to edit; widen them")
    if (amount := settings.of_vector(index, "topk")) is not None:
        source = settings.of_vector(index, "ranking", getattr(vector, "ranking", None))
        if source is None:
            raise UserError(f"{name} has no ranking for --steer-topk; add --steer-ranking FILE")
        ranking = load_ranking(source, model, settings.any_model)
        with located("--steer-topk"):
            _check_site(ranking.site, site, name)
            model.check(str(source), site, ranking.shape, ranking.fingerprint, settings.any_model)
            neurons &= torch.from_numpy(ranking.select(amount, settings.of_vector(index, "order", "top"), seed))
    alpha, is_random = settings.of_vector(index, "alpha"), settings.of_vector(index, "direction") == "random"
    if alpha is not None or is_random:
        vector = _restepped(vector, name, alpha, seed if is_random else None)
    if isinstance(vector, Steering):
        neurons &= vector.tensors.get("neurons", neurons).bool()
        is_whole = not is_random and all(setting is None for setting in (layers, spec, amount, alpha))
        vector = FileEdit(vector.name, vector.change, site, is_pure=True, steering=vector, is_whole=is_whole)
    return vector, neurons, 0.0 if alpha == 0 else settings.of_vector(index, "strength", 1.0)


def _check_site(found: str, site: str, name: str) -> None:
    if found != site:
        raise UserError(f"these neurons are at the site '{found}', but {name} edits '{site}'; choose them there")


def _restepped(vector: Steering | Edit, name: str, alpha: float | None, seed: int | None) -> Steering:
    """The paper's steps: length alpha (equation 5), and towards a random point given a seed (equation 6)."""
    if not isinstance(vector, Steering) or METHODS[vector.method].shapes.keys() != {"vector"}:
        raise UserError(
            f"--steer-alpha and --steer-direction need a plain vector, which {name} is not; "
            "use --steer-strength, or fit with --method mean-diff or vector"
        )
    own = vector.tensors.get("neurons", torch.tensor(True))
    step = vector.tensors["vector"].float() * own
    length = step.norm() if alpha is None else alpha
    if not step.any():
        raise UserError(f"{name} is all zeros, so it has no direction or length; fit it again")
    if seed is not None:
        step = torch.randn(step.shape, generator=torch.Generator().manual_seed(seed))
        if (start := vector.tensors.get("mean_from")) is not None:
            # The random point has each layer's scale. At unit scale every seed would point at the origin.
            step = step * start.square().mean(dim=1, keepdim=True).sqrt() - start
        step = step * own
    return replace(vector, tensors={**vector.tensors, "vector": step * (length / step.norm())})


def _held(settings: SteeringSettings, models: Sequence[ModelInfo], encoding: str) -> list[Intervention]:
    wanted = [("--ablate-neurons", spec, 0.0) for spec in settings.ablate]
    wanted += [("--set-neurons", spec, value) for spec, value in settings.set]
    held: list[Intervention] = []
    for flag, spec, value in wanted:
        with located(flag):
            for member in owners_of(spec, models, settings.any_model):
                masks = parse_neurons(spec, models[member], DEFAULT_SITE, encoding, settings.any_model)
                for site, mask in masks.items():
                    others = (each for each in held if (each.member, each.site) == (member, site))
                    if any(other.amount != value and (other.neurons & mask).any() for other in others):
                        raise UserError(f"{spec} includes a neuron that is already held at another value; name it once")
                    held.append(Intervention(member, site, mask, value))
    return held


def _patched(settings: SteeringSettings, models: Sequence[ModelInfo], encoding: str) -> list[Intervention]:
    masks: dict[tuple[int, str], Tensor] = {}
    with located("--patch-neurons"):
        for spec in settings.patch:
            for member in owners_of(spec, models, settings.any_model):
                for site, mask in parse_neurons(
                    spec, models[member], DEFAULT_SITE, encoding, settings.any_model
                ).items():
                    masks[member, site] = mask | masks.get((member, site), mask)
    whole = {key for key, mask in masks.items() if key[1] in models[key[0]].stream and mask.all(dim=1).any()}
    is_in_all = len({member for member, _ in whole}) == len(models)
    return [
        Intervention(*key, mask, 1.0, is_patch=True, is_whole_layer=is_in_all and key in whole)
        for key, mask in masks.items()
    ]


def _cannot_aim(intervention: Intervention) -> str:
    return (
        f"words are the source's, and the site '{intervention.site}' is in the decoder, where an edit acts at every "
        "step; name no words, or edit the encoder"
    )


def _content(edit: Edit | None, is_named: bool) -> list[object]:
    if not isinstance(edit, FileEdit):
        return [edit and edit.name]
    steering = edit.steering
    tensors = (part for key in METHODS[steering.method].shapes for part in (key, steering.tensors[key]))
    return [is_named and steering.name, *tensors]


def _hash(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.detach().float().numpy().tobytes() if isinstance(part, Tensor) else repr(part).encode())
    return digest.hexdigest()[:16]
