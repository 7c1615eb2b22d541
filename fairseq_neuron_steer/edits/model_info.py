"""What edits and records know of a model: its sites, their shapes, and its fingerprint."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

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
    """One encoder. `shapes` gives (layers, width) for each site that it has.

    `alias` gives another fingerprint that stored files may hold for the same weights.
    """

    fingerprint: str | None
    shapes: Mapping[str, Shape]
    alias: Callable[[], str] | None = field(default=None, compare=False, repr=False)
    # Set where the model is known only from a recording.
    name: str | None = field(default=None, compare=False, repr=False)

    def made(self, fingerprint: str | None) -> bool:
        return fingerprint == self.fingerprint or bool(fingerprint and self.alias and fingerprint == self.alias())

    def shape(self, site: str = DEFAULT_SITE) -> Shape:
        if site not in self.shapes:
            raise UserError(f"this model has no site '{site}'; choose from {', '.join(self.shapes)}")
        return self.shapes[site]

    def check(self, name: str, site: str, shape: Shape, fingerprint: str | None, any_model: bool = False) -> None:
        """Refuse the file `name` unless its neurons are this model's. Every such check is this one."""
        own = self.name or "this model"
        if tuple(shape) != tuple(self.shapes.get(site, ())):
            has = f"{list(self.shapes[site])} there" if site in self.shapes else f"only {', '.join(self.shapes)}"
            raise UserError(
                f"{name} is for {list(shape)} neurons (layers, width) of the site '{site}', but {own} has {has}; "
                "use a file made for this model and site"
            )
        if fingerprint and self.fingerprint and not any_model and not self.made(fingerprint):
            remedy = "" if self.name else ", or pass --steer-any-model if this is a fine-tuned copy"
            raise UserError(
                f"{name} was made for another model (fingerprint {fingerprint}, not {self.fingerprint}); "
                f"make one for {own}{remedy}"
            )
