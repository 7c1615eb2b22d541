"""What sets each family apart from the others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.importers import subwords
from fairseq_neuron_steer.modeling.importers.repository import Repository


@dataclass(frozen=True)
class Family:
    name: str
    # As config.json and tokenizer_config.json have them. The class's name starts with one of `tokenizers`.
    model_type: str
    tokenizers: tuple[str, ...]
    subwords: Callable[[Repository], subwords.Subwords]
    pre_norm: bool = False
    embedding_norm: bool = False
    positions: Literal["fairseq's sinusoids", "Marian's sinusoids", "learned"] = "fairseq's sinusoids"
    # Matches a language's tag, with its code as the group.
    language: str | None = None
    # As in `TagsConfig`.
    source_tag: str = ""
    target_tag: str = ""
    translates: bool = True


T5 = Family("T5", "t5", ("T5",), subwords.t5)
FAMILIES = (
    Family(
        "Marian",
        "marian",
        ("Marian",),
        subwords.marian,
        positions="Marian's sinusoids",
        language=r">>(\w+)<<",
        source_tag=">>{target}<<",
    ),
    Family(
        "M2M-100",
        "m2m_100",
        ("M2M100",),
        subwords.m2m_100,
        pre_norm=True,
        language=r"__([a-z]{2,3})__",
        source_tag="__{source}__",
        target_tag="__{target}__",
    ),
    Family(
        "NLLB",
        "m2m_100",
        ("Nllb",),
        subwords.nllb,
        pre_norm=True,
        language=r"([a-z]{3}_[A-Z][a-z]{3})",
        source_tag="{source}",
        target_tag="{target}",
    ),
    Family("FSMT", "fsmt", ("FSMT",), subwords.fsmt),
    Family(
        "mBART-50",
        "mbart",
        ("MBart50",),
        subwords.mbart_50,
        pre_norm=True,
        embedding_norm=True,
        positions="learned",
        language=r"([a-z]{2}_[A-Z]{2})",
        source_tag="{source}",
        target_tag="{target}",
    ),
    Family(
        "BART",
        "bart",
        ("Bart", "Roberta"),
        subwords.bart,
        embedding_norm=True,
        positions="learned",
        source_tag="<s>",
        translates=False,
    ),
    T5,
)
# With no class named, transformers takes mBART-25's, which puts the tags elsewhere.
_DEFAULT_TOKENIZERS = {"mbart": "MBartTokenizer"}
_GENERATORS = ("ForConditionalGeneration", "Model")


def family_of(repository: Repository) -> Family:
    model_type = repository.config.get("model_type")
    kind, found = f"of the type '{model_type}'", [each for each in FAMILIES if each.model_type == model_type]
    if found and not all(name.endswith(_GENERATORS) for name in repository.config.get("architectures") or ()):
        kind, found = f"a {repository.config['architectures'][0]}, which writes no text from a source", []
    if found:
        named = (settings.get("tokenizer_class") for settings in (repository.tokenizer_config, repository.config))
        if tokenizer := next(filter(None, named), _DEFAULT_TOKENIZERS.get(found[0].model_type)):
            kind, found = f"{kind} with a {tokenizer}", [f for f in found if tokenizer.startswith(f.tokenizers)]
    if not found:
        raise UserError(
            f"{repository.name} is {kind}, and that is not a supported family; "
            f"choose a model of {', '.join(each.name for each in FAMILIES)} or Flan-T5"
        )
    return found[0]
