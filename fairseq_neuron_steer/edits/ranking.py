"""Rankings of neurons: what every analysis yields, and what --steer-topk and NEURONS select from."""

from __future__ import annotations

import json
import math
import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE, Shape, neuron_name, site_name
from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.drawn import Drawn
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.output import write_json

ORDERS = ("top", "bottom", "random", "random-by-layer")


@dataclass(frozen=True)
class Amount:
    """A share of the neurons ("50%") or a count ("300")."""

    value: Fraction
    is_share: bool

    @classmethod
    def parse(cls, text: object) -> Amount:
        match = re.fullmatch(r"(\d+)|(\d*[.,]?\d+)\s*%", str(text).strip())
        if match is None or (match[2] and Fraction(match[2].replace(",", ".")) > 100):
            raise UserError(f"'{text}' is not an amount of neurons; give a share up to 100%, such as 50%, or a count")
        return cls(Fraction((match[1] or match[2]).replace(",", ".")), is_share=bool(match[2]))

    def of(self, total: int) -> int:
        """How many of `total` neurons. A share above zero is at least one."""
        if self.is_share:
            return max(round(self.value * total / 100), int(self.value > 0))
        if self.value > total:
            raise UserError(f"{self.value} neurons were asked for, but there are {total}; ask for fewer")
        return int(self.value)

    def __str__(self) -> str:
        return f"{float(self.value):g}%" if self.is_share else str(self.value)


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(Drawn):
    """Every neuron of one site, best first. A neuron's id is layer x width + unit."""

    order: np.ndarray
    shape: Shape
    site: str = DEFAULT_SITE
    fingerprint: str | None = None
    method: str = ""
    scores: np.ndarray | None = None  # in the order of `order`

    def __post_init__(self) -> None:
        if not isinstance(self.fingerprint, str | None):
            raise UserError("the fingerprint is not text")
        if self.order.shape != (math.prod(self.shape),) or (np.sort(self.order) != np.arange(self.order.size)).any():
            raise UserError(f"the ranking does not list each of its {list(self.shape)} neurons once")
        if self.scores is not None and (self.scores.shape != self.order.shape or not np.isfinite(self.scores).all()):
            raise UserError("the ranking does not have a finite score for each neuron")

    @classmethod
    def from_scores(
        cls, scores: ArrayLike, site: str = DEFAULT_SITE, fingerprint: str | None = None, method: str = ""
    ) -> Ranking:
        """Rank by [layers, width] scores, highest first; ties keep the neurons' own order."""
        values = np.asarray(scores, dtype=np.float64)
        order = np.argsort(-values.ravel(), kind="stable")
        return cls(order, (values.shape[0], values.shape[1]), site, fingerprint, method, values.ravel()[order])

    def select(self, amount: Amount | str | int, order: str = "top", seed: int = 0) -> np.ndarray:
        """A boolean [layers, width] mask. For one seed, a larger amount includes a smaller one."""
        count = Amount.parse(amount).of(self.order.size)
        layers, width = self.shape
        random = np.random.default_rng(seed)
        if order == "random-by-layer":
            per_layer = np.bincount(self.order[:count] // width, minlength=layers)
            return random.random(self.shape).argsort(axis=1) < per_layer[:, None]
        ids = {"top": self.order, "bottom": self.order[::-1], "random": random.permutation(self.order.size)}[order]
        mask = np.zeros(self.order.size, dtype=bool)
        mask[ids[:count]] = True
        return mask.reshape(self.shape)

    def neurons(self, count: int | None = None) -> list[tuple[int, int]]:
        """The best neurons as (layer, unit)."""
        return [divmod(neuron, self.shape[1]) for neuron in self.order[:count].tolist()]

    def top(self, amount: Amount | str | int) -> str:
        """The best neurons in the NEURONS syntax, for `ablate`, `patch` or `mask`."""
        count = Amount.parse(amount).of(self.order.size)
        return ",".join(neuron_name(neuron, self.shape, self.site) for neuron in self.order[:count])

    def __repr__(self) -> str:
        best = self.top(min(3, self.order.size))
        return f"<Ranking of {self.site} {list(self.shape)} by {self.method or 'scores'}: {best},…>"

    def save(self, path: PathLike) -> None:
        content = formats.header("ranking") | {
            "method": self.method,
            "site": self.site,
            "fingerprint": self.fingerprint,
            "shape": list(self.shape),
            "ranking": self.order.tolist(),
            "scores": None if self.scores is None else [float(f"{score:.7g}") for score in self.scores],
        }
        write_json(path, content, indent=None)

    @classmethod
    def load(cls, path: PathLike) -> Ranking:
        remedy = "make one with neuron-steer trace, probe or correlate"
        try:
            content = json.loads(Path(path).read_bytes())
        except ValueError:
            raise UserError(f"{path} is cut short or is not a JSON ranking; {remedy}") from None
        formats.check_header(content, "ranking", path, remedy)
        try:
            layers, width = map(int, content["shape"])
            order = np.array(content["ranking"]).astype(np.int64, casting="same_kind")
            scores = None if content["scores"] is None else np.array(content["scores"], dtype=np.float64)
            site = site_name(content["site"])
            return cls(order, (layers, width), site, content["fingerprint"], content["method"], scores)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise UserError(f"{path} is damaged ({error}); {remedy}") from None
