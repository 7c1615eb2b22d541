"""Steering files: a fitted edit, its ranking, and the model it belongs to."""

from __future__ import annotations

import io
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from fairseq_neuron_steer.edits.interventions import Edit
from fairseq_neuron_steer.edits.methods import METHODS, OPTIONAL_SHAPES
from fairseq_neuron_steer.edits.model_info import ModelInfo, Shape
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.edits.ready import is_ready_name, locate
from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.output import replacing


@dataclass(frozen=True, eq=False, repr=False)
class Steering:
    """A fitted edit. Its site, shape and fingerprint are those of its ranking."""

    method: str
    tensors: Mapping[str, Tensor]
    ranking: Ranking
    notes: Mapping[str, Any] = field(default_factory=dict)
    name: str = "steering"

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise UserError(f"the method '{self.method}' is not one of {', '.join(METHODS)}")
        if not all(isinstance(note, str | None) for note in (self.attribute, self.source_lang, self.target_lang)):
            raise UserError("its notes 'attribute', 'source_lang' and 'target_lang' are not text")
        sizes = dict(zip("LW", self.shape, strict=True))
        optional = {key: letters for key, letters in OPTIONAL_SHAPES.items() if key in self.tensors}
        for key, letters in {**optional, **METHODS[self.method].shapes}.items():
            tensor = self.tensors.get(key)
            if not isinstance(tensor, Tensor) or tensor.dim() != len(letters):
                raise UserError(f"'{key}' is not a tensor of {len(letters)} dimensions")
            if any(sizes.setdefault(letter, size) != size for letter, size in zip(letters, tensor.shape, strict=True)):
                raise UserError(f"'{key}' has the shape {list(tensor.shape)}, which does not fit the rest")
            if not torch.isfinite(tensor).all():
                raise UserError(f"'{key}' holds NaN or infinite values")

    @property
    def site(self) -> str:
        return self.ranking.site

    @property
    def shape(self) -> Shape:
        return self.ranking.shape

    @property
    def fingerprint(self) -> str | None:
        return self.ranking.fingerprint

    @property
    def attribute(self) -> str | None:
        """What the edit is for, such as "informal". Checked translation looks for it in every line."""
        return self.notes.get("attribute")

    @property
    def source_lang(self) -> str | None:
        return self.notes.get("source_lang")

    @property
    def target_lang(self) -> str | None:
        return self.notes.get("target_lang")

    def __repr__(self) -> str:
        return f"<Steering {self.name}: {self.method} at {self.site} {list(self.shape)}>"

    def change(self, layer: int, hidden: Tensor, editable: Tensor) -> Tensor:
        """What this edit adds to `hidden`, before neurons are selected."""
        method = METHODS[self.method]
        return method.change({key: self.tensors[key][layer].to(hidden) for key in method.shapes}, hidden, editable)

    @classmethod
    def from_tensor(cls, vector: Tensor) -> Steering:
        """A bare [layers, width] vector, for any model of that shape. Its neurons rank by magnitude."""
        if vector.dim() != 2 or not vector.is_floating_point() or not torch.isfinite(vector).all():
            raise UserError(
                "a bare steering vector is a [layers, width] tensor of floats with no NaN or infinity, and this "
                f"{vector.dtype} tensor of shape {list(vector.shape)} is not"
            )
        vector = vector.detach().cpu().float()
        return cls("vector", {"vector": vector}, Ranking.from_scores(vector.abs().numpy(), method="magnitude"))

    def save(self, path: PathLike) -> None:
        content = formats.header("steering") | {
            "method": self.method,
            "site": self.site,
            "fingerprint": self.fingerprint,
            "shape": list(self.shape),
            "tensors": {key: tensor.detach().cpu().clone() for key, tensor in self.tensors.items()},
            "ranking": torch.tensor(self.ranking.order.copy(), dtype=torch.int32),
            "ranking_method": self.ranking.method,
            "notes": dict(self.notes),
        }
        # In memory first: torch reports a full disk as an internal error.
        buffer = io.BytesIO()
        torch.save(content, buffer)
        with replacing(path) as scratch:
            scratch.write_bytes(buffer.getvalue())

    @classmethod
    def load(cls, path: PathLike, model: ModelInfo | None = None, any_model: bool = False) -> Steering:
        """Read a steering file, a bare tensor, or by name a ready file of `model` (default: t5-small into German)."""
        file = locate(path, model, any_model)
        content = formats.load_tensors(file)
        remedy = "make one with neuron-steer fit"
        if not isinstance(content, Tensor):
            formats.check_header(content, "steering", path, remedy)
        try:
            if isinstance(content, Tensor):
                return replace(cls.from_tensor(content), name=file.stem)
            ranking = Ranking(
                content["ranking"].long().numpy(),
                tuple(content["shape"]),
                content["site"],
                content["fingerprint"],
                content["ranking_method"],
            )
            # Half precision is for storage. Widened here, it is not widened again for every batch.
            tensors = {
                key: each.float() if each.is_floating_point() else each for key, each in content["tensors"].items()
            }
            return cls(content["method"], tensors, ranking, content["notes"], file.stem)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"{path} cannot be used: {error}; {remedy}") from None


@dataclass(frozen=True, kw_only=True)
class FileEdit(Edit):
    """A steering file at work. It `is_whole` if no setting picks among its neurons or changes its step."""

    steering: Steering
    is_whole: bool


def load_ranking(source: Ranking | PathLike, model: ModelInfo | None = None, any_model: bool = False) -> Ranking:
    """A ranking file, or the ranking inside a steering file."""
    if isinstance(source, Ranking):
        return source
    is_steering = str(source).lower().endswith((".pt", ".npy")) or is_ready_name(source)
    return Steering.load(source, model, any_model).ranking if is_steering else Ranking.load(source)
