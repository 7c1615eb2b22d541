"""The task of imported transformers: `translation`, with the language tags that the model's checkpoint asks for."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

import torch
from fairseq import utils
from fairseq.data import Dictionary, LanguagePairDataset, PrependTokenDataset, data_utils
from fairseq.dataclass import FairseqDataclass
from fairseq.sequence_generator import SequenceGenerator
from fairseq.tasks.translation import TranslationTask
from torch import Tensor

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.wrapping import mix_in
from fairseq_neuron_steer.text.language_codes import find_language, plain_code

TASK_NAME = "tagged_translation"
# They also name the dictionaries that serve every language.
SIDES = ("source", "target")


@dataclass
class TagsConfig(FairseqDataclass):
    """A tag is a symbol, in which {source} and {target} stand for the model's codes of the two languages."""

    source_languages: list[str] = field(default_factory=list)
    target_languages: list[str] = field(default_factory=list)
    source_tag: str = ""
    target_tag: str = ""


class UntaggedDictionary(Dictionary):
    """Leaves tags out of a text. fairseq's own hub interface asks nothing else which symbols to drop."""

    tags: frozenset[int] = frozenset()

    def string(
        self,
        tensor: Any,
        bpe_symbol: Any = None,
        escape_unk: bool = False,
        extra_symbols_to_ignore: Any = None,
        *args: Any,
        **options: Any,
    ) -> str:
        return super().string(
            tensor, bpe_symbol, escape_unk, {*self.tags, *(extra_symbols_to_ignore or ())}, *args, **options
        )


class TagForcing(SequenceGenerator):
    """The first token is given, so its score is 0, as in transformers. A real one would favour long hypotheses."""

    def _prefix_tokens(self, step: int, *args: Any) -> tuple[Tensor, Tensor, Tensor]:
        lprobs, tokens, scores = super()._prefix_tokens(step, *args)
        return lprobs if step else lprobs.masked_fill(lprobs.isfinite(), 0), tokens, scores


class TaggedTask(TranslationTask):
    """Text and binarised data hold no tags. The model mixes this into a plain `translation` task too."""

    tags: frozenset[str] = frozenset()
    _source_tag: int | None = None
    _target_tag: int | None = None

    @classmethod
    def setup_task(cls, cfg: Any, **_: Any) -> TaggedTask:
        folder = utils.split_paths(cfg.data)[0]
        if cfg.source_lang is None or cfg.target_lang is None:
            cfg.source_lang, cfg.target_lang = data_utils.infer_language_pair(folder)
        if cfg.source_lang is None or cfg.target_lang is None:
            raise UserError(f"{folder} does not say which languages to translate; give them with -s and -t")
        dictionaries = []
        for names in zip((cfg.source_lang, cfg.target_lang), SIDES, strict=True):
            own, general = (os.path.join(folder, f"dict.{name}.txt") for name in names)
            dictionaries.append(cls.load_dictionary(general if os.path.exists(general) else own))
        return cls(cfg, *dictionaries)

    def use_tags(self, cfg: TagsConfig) -> None:
        self._languages = list(cfg.source_languages), list(cfg.target_languages)
        source = find_language(self.cfg.source_lang, self._languages[0], "this model", "-s")
        target = find_language(self.cfg.target_lang, self._languages[1], "this model", "-t")
        self._source_tag, self._target_tag = (
            _index(dictionary, tag.format(source=source, target=target)) if tag else None
            for dictionary, tag in ((self.src_dict, cfg.source_tag), (self.tgt_dict, cfg.target_tag))
        )
        codes = {source, target, *cfg.source_languages, *cfg.target_languages}
        self.tags = frozenset(
            tag.format(source=code, target=code) for tag in (cfg.source_tag, cfg.target_tag) if tag for code in codes
        )
        self.tgt_dict.__class__ = UntaggedDictionary
        self.tgt_dict.tags = frozenset(self.tgt_dict.index(tag) for tag in self.tags if tag in self.tgt_dict)

    def use_plain_codes(self) -> None:
        """Detectors and ready files know German as de, not as deu_Latn."""
        self.cfg.source_lang = plain_code(self.cfg.source_lang, self._languages[0])
        self.cfg.target_lang = plain_code(self.cfg.target_lang, self._languages[1])

    def load_dataset(self, split: str, *args: Any, **options: Any) -> None:
        super().load_dataset(split, *args, **options)
        self.datasets[split] = self._tagged(self.datasets[split])

    def build_dataset_for_inference(self, *args: Any, **options: Any) -> LanguagePairDataset:
        return self._tagged(super().build_dataset_for_inference(*args, **options))

    def _tagged(self, pairs: LanguagePairDataset) -> LanguagePairDataset:
        if self._source_tag is None and self._target_tag is None:
            return pairs
        sides: list[Any] = []
        for rows, sizes, dictionary, tag in (
            (pairs.src, pairs.src_sizes, pairs.src_dict, self._source_tag),
            (pairs.tgt, pairs.tgt_sizes, pairs.tgt_dict, self._target_tag),
        ):
            if rows is not None and tag is not None:
                rows, sizes = _TaggedRows(rows, tag), sizes + 1
            sides += [rows, sizes, dictionary]
        kept = ("left_pad_source", "left_pad_target", "shuffle", "constraints", "pad_to_multiple")
        return LanguagePairDataset(*sides, **{name: getattr(pairs, name) for name in kept})

    def build_generator(self, *args: Any, **options: Any) -> Any:
        generator = super().build_generator(*args, **options)
        if self._target_tag is not None and isinstance(generator, SequenceGenerator):
            mix_in(generator, TagForcing)
        generator.symbols_to_strip_from_output = {generator.eos, *getattr(self.tgt_dict, "tags", ())}
        return generator

    def inference_step(
        self, generator: Any, models: Any, sample: Any, prefix_tokens: Tensor | None = None, *args: Any, **options: Any
    ) -> Any:
        if self._target_tag is not None:
            sources = sample["net_input"]["src_tokens"]
            tags = sources.new_full((len(sources), 1), self._target_tag)
            if prefix_tokens is None:
                prefix_tokens = tags
            elif not prefix_tokens[:, :1].equal(tags):
                prefix_tokens = torch.cat([tags, prefix_tokens], dim=1)
        return super().inference_step(generator, models, sample, prefix_tokens, *args, **options)


class _TaggedRows(PrependTokenDataset):
    """fairseq's own asks its rows for their sizes, which the lists of `build_dataset_for_inference` lack."""

    def __init__(self, rows: Any, tag: int) -> None:
        self.dataset, self.token = rows, tag


def _index(dictionary: Any, tag: str) -> int:
    if tag not in dictionary:
        raise UserError(f"the dictionary lacks the model's tag {tag}; use the dict.*.txt files of the model's folder")
    return dictionary.index(tag)
