"""Settings checked against a model and turned into edits, all before any decoding."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.aiming import WordNumbers
from fairseq_neuron_steer.edits.interventions import REGISTERED_EDITS, Addition, Assignment, Edit
from fairseq_neuron_steer.edits.methods import METHODS
from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE, ModelInfo
from fairseq_neuron_steer.edits.neurons import parse_neurons
from fairseq_neuron_steer.edits.settings import SteeringSettings
from fairseq_neuron_steer.edits.steering import Steering, load_ranking
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.text.ranges import parse_numbers


@dataclass(frozen=True)
class MemberPlan:
    """The edits of one model. An ensemble has one of these for each member."""

    additions: list[Addition] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    members: Sequence[MemberPlan]
    words: WordNumbers | None = None
    inline: bool = False

    @classmethod
    def build(cls, settings: SteeringSettings, models: Sequence[ModelInfo], encoding: str = "utf-8") -> Plan:
        members = [MemberPlan() for _ in models]
        for index, source in enumerate(settings.vectors):
            vector = _load_vector(source)
            name = vector.name if isinstance(source, Steering | Edit | Tensor) else str(source)
            for member in _members_of(vector, name, models, settings.any_model):
                members[member].additions.append(_addition(vector, name, settings, index, models[member], encoding))
        for number, member_plan in enumerate(members):
            if settings.vectors and not member_plan.additions:
                raise UserError(
                    f"member {number} of the ensemble has no steering file, and members' neurons are unrelated; "
                    "fit one for it (fit --checkpoint) and add another --steer-vector"
                )
            names = [addition.edit.name for addition in member_plan.additions]
            if settings.inline and len(set(names)) < len(names):
                raise UserError(
                    "two steering files have one name, so --steer-inline cannot tell them apart; rename one"
                )
        _add_assignments(members, settings, models, encoding)
        return cls(members, None if settings.words is None else WordNumbers(settings.words, encoding), settings.inline)

    @property
    def names(self) -> set[str]:
        return {addition.edit.name for member in self.members for addition in member.additions}

    def combined(self, inner: Plan) -> Plan:
        """The edits of both plans, for one steering block inside another."""
        if self.words is not None and inner.words is not None:
            raise UserError("word numbers are given twice, and they restrict every edit; give them once")
        members = [
            MemberPlan(outer.additions + added.additions, outer.assignments + added.assignments)
            for outer, added in zip(self.members, inner.members, strict=True)
        ]
        return Plan(members, self.words or inner.words, self.inline or inner.inline)

    def digest(self) -> str:
        """Equal for plans that edit alike: 0% of the neurons is no edit, and 100% is the same in any order."""
        parts = []
        for number, member in enumerate(self.members):
            for addition in member.additions:
                if addition.neurons.any() and (addition.strength != 0 or self.inline):
                    name = addition.edit.name if self.inline else ""
                    parts.append(_hash(number, name, addition.strength, addition.neurons, *_content(addition.edit)))
            for held in member.assignments:
                if held.neurons.any():
                    parts.append(_hash(number, held.site, held.neurons, held.values))
        return _hash(sorted(parts), self.inline, self.words.lines if parts and self.words else None)


def _load_vector(source: Any) -> Steering | Edit:
    if isinstance(source, Steering | Edit):
        return source
    if isinstance(source, Tensor):
        return Steering.from_tensor(source)
    return REGISTERED_EDITS.get(str(source)) or Steering.load(source)


def _members_of(vector: Steering | Edit, name: str, models: Sequence[ModelInfo], any_model: bool) -> Sequence[int]:
    if isinstance(vector, Edit):
        return range(len(models))
    if vector.fingerprint is None and len({model.fingerprint for model in models}) > 1 and not any_model:
        raise UserError(
            f"{name} names no model, and an ensemble's members have unrelated neurons; "
            "fit a file for each member, or pass --steer-any-model to add it to all"
        )
    members = _matching(vector.fingerprint, models)
    for member in members:
        models[member].check(name, vector.site, vector.shape, vector.fingerprint, any_model)
    return members


def _matching(fingerprint: str | None, models: Sequence[ModelInfo]) -> Sequence[int]:
    """The members with this fingerprint; if there is none, all, for `ModelInfo.check` to refuse or accept."""
    return [number for number, model in enumerate(models) if model.fingerprint == fingerprint] or range(len(models))


def _addition(
    vector: Steering | Edit, name: str, settings: SteeringSettings, index: int, model: ModelInfo, encoding: str
) -> Addition:
    site, shape = vector.site, model.shape(vector.site)
    seed = settings.of_vector(index, "seed", 0)
    neurons = torch.ones(shape, dtype=torch.bool)
    if (layers := settings.of_vector(index, "layers")) is not None:
        with located("--steer-layers"):
            chosen = parse_numbers(layers, "layer", shape[0])
        neurons &= torch.tensor([layer in chosen for layer in range(shape[0])])[:, None]
    if (spec := settings.of_vector(index, "mask")) is not None:
        with located("--steer-mask"):
            mask = parse_neurons(spec, model, site, encoding)
            _check_site(next((other for other in mask.masks if other != site), site), site, name)
            model.check(str(spec), site, shape, mask.fingerprint, settings.any_model)
        neurons &= mask.masks[site]
    if layers is not None and not neurons.any():
        raise UserError("--steer-layers, with any --steer-mask, leaves no neuron to edit; widen them")
    if (amount := settings.of_vector(index, "topk")) is not None:
        source = settings.of_vector(index, "ranking", getattr(vector, "ranking", None))
        if source is None:
            raise UserError(f"{name} has no ranking for --steer-topk; add --steer-ranking FILE")
        ranking = load_ranking(source)
        with located("--steer-topk"):
            _check_site(ranking.site, site, name)
            model.check(str(source), site, ranking.shape, ranking.fingerprint, settings.any_model)
            neurons &= torch.from_numpy(ranking.select(amount, settings.of_vector(index, "order", "top"), seed))
    alpha, is_random = settings.of_vector(index, "alpha"), settings.of_vector(index, "direction") == "random"
    if alpha is not None or is_random:
        vector = _restepped(vector, name, alpha, seed if is_random else None)
    if isinstance(vector, Steering):
        neurons &= vector.tensors.get("neurons", neurons).bool()
        vector = Edit(vector.name, vector.change, site)
    return Addition(vector, neurons, 0.0 if alpha == 0 else settings.of_vector(index, "strength", 1.0))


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


def _add_assignments(
    members: Sequence[MemberPlan], settings: SteeringSettings, models: Sequence[ModelInfo], encoding: str
) -> None:
    wanted = [("--ablate-neurons", spec, 0.0) for spec in settings.ablate]
    wanted += [("--set-neurons", spec, value) for spec, value in settings.set]
    for flag, spec, value in wanted:
        with located(flag):
            for member in _matching(parse_neurons(spec, models[0], DEFAULT_SITE, encoding).fingerprint, models):
                neurons = parse_neurons(spec, models[member], DEFAULT_SITE, encoding)
                for site, mask in neurons.masks.items():
                    models[member].check(
                        str(spec), site, models[member].shape(site), neurons.fingerprint, settings.any_model
                    )
                    for held in members[member].assignments:
                        if held.site == site and (held.neurons & mask & (held.values != value)).any():
                            raise UserError(
                                f"{spec} includes a neuron that is already held at another value; name it once"
                            )
                    members[member].assignments.append(Assignment(site, mask, torch.full(mask.shape, value)))


def _content(edit: Edit) -> list[object]:
    steering = getattr(edit.change, "__self__", None)
    if not isinstance(steering, Steering):
        return [edit.site, edit.name]
    return [edit.site, *(part for key in METHODS[steering.method].shapes for part in (key, steering.tensors[key]))]


def _hash(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.detach().float().numpy().tobytes() if isinstance(part, Tensor) else repr(part).encode())
    return digest.hexdigest()[:16]
