"""What the rest of core knows of a model: its sites, their shapes, and its fingerprint."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from fairseq_neuron_steer.files.errors import UserError

DEFAULT_SITE = "layer"
SITES = (DEFAULT_SITE, "embedding", "attention", "residual", "ffn", "ffn-output", "final")

Shape = tuple[int, int]


def site_name(text: str) -> str:
    name = text.strip().lower().replace("_", "-")
    if name not in SITES:
        raise UserError(f"'{text}' is not a site; choose from {', '.join(SITES)}")
    return name


@dataclass(frozen=True)
class ModelInfo:
    """One encoder. `shapes` gives (layers, width) for each site that it has."""

    fingerprint: str
    shapes: Mapping[str, Shape]

    def shape(self, site: str = DEFAULT_SITE) -> Shape:
        if site not in self.shapes:
            raise UserError(f"this model has no site '{site}'; choose from {', '.join(self.shapes)}")
        return self.shapes[site]

    def check(self, name: str, site: str, shape: Shape, fingerprint: str | None, any_model: bool = False) -> None:
        """Refuse the file `name` unless its neurons are this model's."""
        if tuple(shape) != self.shape(site):
            raise UserError(
                f"{name} is for {list(shape)} neurons (layers, width), but this model's site '{site}' has "
                f"{list(self.shape(site))}; use a file made for this model"
            )
        if fingerprint not in (None, self.fingerprint) and not any_model:
            raise UserError(
                f"{name} was made for another model (fingerprint {fingerprint}, not {self.fingerprint}); "
                "make one for this model, or pass --steer-any-model if this is a fine-tuned copy"
            )
