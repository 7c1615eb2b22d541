"""What edits and records know of a model: its sites, their shapes, and its fingerprint."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from fairseq_neuron_steer.files.errors import UserError

DEFAULT_SITE = "layer"
ENCODER_SITES = (DEFAULT_SITE, "embedding", "heads", "attention", "residual", "ffn", "ffn-output", "final")
DECODER_SITES = (*(f"decoder-{site}" for site in ENCODER_SITES), "cross-heads", "cross-attention")
SITES = ENCODER_SITES + DECODER_SITES

Shape = tuple[int, int]


def site_name(text: str) -> str:
    name = text.strip().lower().replace("_", "-")
    if name not in SITES:
        raise UserError(f"'{text}' is not a site; choose from {', '.join(SITES)}")
    return name


def neuron_name(neuron: int, shape: Shape, site: str = DEFAULT_SITE) -> str:
    """As --ablate-neurons and --set-neurons take it."""
    layer, unit = divmod(int(neuron), shape[1])
    return f"{layer}:{unit}" if site == DEFAULT_SITE else f"{site}/{layer}:{unit}"


@dataclass(frozen=True)
class ModelInfo:
    """One model, known by its encoder's fingerprint. `shapes` gives (layers, width) for each site that it has.

    `alias` gives another fingerprint that stored files may hold for the same weights.
    """

    fingerprint: str | None
    shapes: Mapping[str, Shape]
    alias: Callable[[], str] | None = field(default=None, compare=False, repr=False)
    # Set where the model is known only from a recording.
    name: str | None = field(default=None, compare=False, repr=False)
    # How many heads share the width of each site that has them.
    heads: Mapping[str, int] = field(default_factory=dict)
    # The sites where each layer holds all that the rest of the model learns of a sentence.
    stream: Collection[str] = field(default=(), repr=False)
    # How many tokens the encoder puts in front of a sentence, as T5 does its task.
    prefix: int = field(default=0, repr=False)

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
