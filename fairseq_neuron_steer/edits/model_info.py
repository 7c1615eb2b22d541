"""What edits and records know of a model: its sites, their shapes, its fingerprint and its languages."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from fairseq_neuron_steer.files.errors import UserError, notify_once
from fairseq_neuron_steer.text.language_codes import matching_languages

DEFAULT_SITE = "layer"
ENCODER_SITES = (DEFAULT_SITE, "embedding", "heads", "attention", "residual", "ffn", "ffn-output", "final")
DECODER_SITES = (*(f"decoder-{site}" for site in ENCODER_SITES), "cross-heads", "cross-attention")
SITES = ENCODER_SITES + DECODER_SITES

# Tense is settled on the English side, so these edits act in French too, whatever language they were fitted for.
_CARRIED_OVER = {"past": ["fr"], "present": ["fr"]}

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

    `alias` gives another fingerprint that stored files may hold for the same weights, and `decoder` the decoder's own.
    """

    fingerprint: str | None
    shapes: Mapping[str, Shape]
    alias: Callable[[], str] | None = field(default=None, compare=False, repr=False)
    decoder: Callable[[], str] | None = field(default=None, compare=False, repr=False)
    # Set where the model is known only from a recording.
    name: str | None = field(default=None, compare=False, repr=False)
    # How many heads share the width of each site that has them.
    heads: Mapping[str, int] = field(default_factory=dict)
    # The sites where each layer holds all that the rest of the model learns of a sentence.
    stream: Collection[str] = field(default=(), repr=False)
    # How many tokens the encoder puts in front of a sentence, as T5 does its task.
    prefix: int = field(default=0, repr=False)
    source_lang: str | None = field(default=None, compare=False)
    target_lang: str | None = field(default=None, compare=False)
    # What loads it on a command line, for messages.
    flags: str = field(default="--model MODEL", compare=False, repr=False)

    def fingerprint_at(self, site: str) -> str | None:
        """What a file for this site stores. The decoder's neurons depend on both stacks: "ENCODER+DECODER"."""
        return f"{self.fingerprint}+{self.decoder()}" if site in DECODER_SITES and self.decoder else self.fingerprint

    def made(self, fingerprint: str | None) -> bool:
        """The decoders are compared where both are known."""
        if not fingerprint or not self.fingerprint:
            return fingerprint == self.fingerprint
        encoder, _, decoder = fingerprint.partition("+")
        own_encoder, _, own_decoder = self.fingerprint.partition("+")
        if decoder and self.decoder:
            own_decoder = self.decoder()
        if decoder and own_decoder and decoder != own_decoder:
            return False
        return encoder == own_encoder or bool(self.alias and encoder == self.alias())

    def writes(self, lang: str | None) -> bool:
        return _may_be_same(lang, self.target_lang)

    def can_use(self, attribute: str | None, fitted_lang: str | None) -> bool:
        return any(map(self.writes, [fitted_lang, *_CARRIED_OVER.get(attribute or "", ())]))

    def check_languages(
        self, name: str, attribute: str | None, source_lang: str | None, fitted_lang: str | None
    ) -> None:
        """Refuse an edit that was fitted for another pair of languages, where it would do nothing, or harm."""
        remedy = "use a file for that language, or pass --steer-any-model to try this one"
        if not _may_be_same(source_lang, self.source_lang):
            raise UserError(
                f"{name} was fitted for the source language '{source_lang}', and this run is from "
                f"'{self.source_lang}'; {remedy}"
            )
        if self.writes(fitted_lang):
            return
        fact = f"{name} was fitted for the target language '{fitted_lang}', and this run is into '{self.target_lang}'"
        if not self.can_use(attribute, fitted_lang):
            raise UserError(f"{fact}; {remedy}")
        notify_once(f"{fact}, where it is less reliable")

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
                f"{name} was made for another model (fingerprint {fingerprint}, not {self.fingerprint_at(site)}); "
                f"make one for {own}{remedy}"
            )


def _may_be_same(lang: str | None, other: str | None) -> bool:
    return not lang or not other or bool(matching_languages(lang, [other]))


def makers_of(fingerprint: str | None, models: Sequence[ModelInfo]) -> Sequence[int]:
    """The members with this fingerprint; if there is none, all, for `ModelInfo.check` to refuse or accept."""
    return [number for number, model in enumerate(models) if model.made(fingerprint)] or range(len(models))
