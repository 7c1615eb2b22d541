"""Marian, M2M-100, NLLB, FSMT, mBART-50 and BART, as fairseq's transformer. Their weights have its names already."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.modeling.importers.conversion import Converted, Original, checked_activation
from fairseq_neuron_steer.modeling.importers.families import Family
from fairseq_neuron_steer.modeling.importers.repository import Repository
from fairseq_neuron_steer.modeling.importers.subwords import Subwords
from fairseq_neuron_steer.modeling.importers.vocabulary import Vocabulary
from fairseq_neuron_steer.modeling.importers.weights import OUTPUT_BIAS, sharing
from fairseq_neuron_steer.modeling.tagged_task import SIDES, TASK_NAME
from fairseq_neuron_steer.modeling.transformer import MODEL_NAME, STACKS, ImportedConfig, ImportedTransformer
from fairseq_neuron_steer.text.language_codes import find_language, matching_languages, plain_code, two_letter_code

_PAD, _EOS = 1, 2
# fairseq counts positions from the row after padding's.
_FIRST_POSITION = _PAD + 1


def convert(repository: Repository, family: Family, subwords: Subwords, given: Sequence[str | None]) -> Converted:
    """`given` has the languages that the folder is to translate unless told otherwise."""
    cfg = _config(repository, family)
    languages = _set_languages(cfg, repository, family, subwords, given)
    original = Original(repository, subwords)
    cfg.tied_input, cfg.tied_output = sharing(original.tables)
    cfg.output_bias = OUTPUT_BIAS in original.tables
    if family.positions == "Marian's sinusoids":
        for name in (f"{stack}.embed_positions.weight" for stack in STACKS):
            table = original.weights[name] if name in original.weights else _sinusoids(cfg.max_length, cfg.width)
            original.weights[name] = F.pad(table, (0, 0, _FIRST_POSITION, 0))
    elif not cfg.learned_positions and original.target.ids[_PAD] != _PAD:
        raise _unusual(repository, family, "pad_token_id")
    weights = original.fitted(partial(ImportedTransformer.empty, cfg), original.weights)
    _set_opening(cfg, weights, original.target, repository, family)
    sides = original.source, original.target
    dictionaries = dict(zip(SIDES, sides, strict=True))
    for names in (given, languages):
        # fairseq's plain task looks for these. Two different dictionaries cannot share a language's name.
        if names[0] != names[1] or sides[0] == sides[1]:
            dictionaries |= {name: side for name, side in zip(names, sides, strict=True) if name}
    limits = {f"max_{side}_positions": cfg.max_length for side in SIDES}
    task = {"_name": TASK_NAME, "source_lang": languages[0], "target_lang": languages[1], **limits}
    return Converted(cfg, task, weights, dictionaries)


def _config(repository: Repository, family: Family) -> ImportedConfig:
    setting, is_learned = repository.setting, family.positions != "fairseq's sinusoids"
    return ImportedConfig(
        _name=MODEL_NAME,
        width=setting("d_model"),
        max_length=setting("max_position_embeddings"),
        depths=[setting(f"{stack}_layers") for stack in STACKS],
        heads=[setting(f"{stack}_attention_heads") for stack in STACKS],
        ffn_widths=[setting(f"{stack}_ffn_dim") for stack in STACKS],
        pre_norm=family.pre_norm,
        learned_positions=is_learned,
        embedding_norm=family.embedding_norm,
        # Where a config does not say, only M2M-100 and FSMT scale.
        scaled_embedding=repository.config.get("scale_embedding", not is_learned),
        activation=checked_activation(setting("activation_function"), repository),
    )


def _set_languages(
    cfg: ImportedConfig, repository: Repository, family: Family, subwords: Subwords, given: Sequence[str | None]
) -> list[str | None]:
    """Returns the default languages. Where the model has several and names none, each run must choose."""
    settings = repository.tokenizer_config
    stated = settings.get("langs") or repository.config.get("langs")
    stated = stated or [settings.get("source_lang"), settings.get("target_lang")]
    tags = (re.fullmatch(family.language, token) for token in subwords.source.tokens if family.language)
    codes = sorted(tag[1] for tag in tags if tag)
    if family.target_tag and not codes:
        raise UserError(f"the tokeniser of {repository.name} has no language tags; save it with save_pretrained")
    if codes or not family.language:
        cfg.source_tag, cfg.target_tag = family.source_tag, family.target_tag
    # A multilingual tokeniser always names a source, which means something only beside a target.
    if settings.get("tgt_lang"):
        stated = [settings.get("src_lang"), settings["tgt_lang"]]
    defaults: list[str | None] = []
    for side, flag, own, asked in zip(SIDES, ("-s", "-t"), stated, given, strict=True):
        is_tagged = f"{{{side}}}" in cfg.source_tag + cfg.target_tag
        # Marian also names groups of languages, such as ROMANCE, whose members it does not list.
        known = codes if is_tagged else [own] if own and two_letter_code(own) else []
        setattr(cfg, f"{side}_languages", known)
        if asked:
            find_language(asked, known, repository.name, flag)
        elif is_tagged and not (own and len(matching_languages(own, known)) == 1):
            own = None
        default = asked or own or (None if is_tagged else side)
        defaults.append(default and plain_code(default, known))
    return defaults


def _sinusoids(count: int, width: int) -> Tensor:
    """Marian's wavelengths differ a little from fairseq's, so they become a table of learned positions."""
    angles = torch.arange(count).double()[:, None] / 10_000 ** (torch.arange(0, width, 2).double() / width)
    return torch.cat([angles.sin(), angles.cos()], dim=1)[:, :width].float()


def _set_opening(
    cfg: ImportedConfig, weights: dict[str, Tensor], target: Vocabulary, repository: Repository, family: Family
) -> None:
    """The decoder's first input, and any first output that the config forces."""
    settings = repository.generation_config
    start, forced = settings.get("decoder_start_token_id"), settings.get("forced_bos_token_id")
    start = repository.config.get("decoder_start_token_id") if start is None else start
    for key, token in (("decoder_start_token_id", start), ("forced_bos_token_id", forced)):
        if token is not None and token not in target.ids:
            raise _unusual(repository, family, key)
    if forced is not None and not cfg.target_tag:
        cfg.target_tag = target.symbols[target.ids.index(forced)].replace("{", "{{").replace("}", "}}")
    if start is None or start == target.ids[_EOS]:
        return
    if not cfg.learned_positions:
        raise _unusual(repository, family, "decoder_start_token_id")
    # fairseq always begins with EOS. No other token ever has the first position, so that takes the difference.
    tokens, positions = (
        weights["decoder.embed_tokens.weight"],
        weights["decoder.embed_positions.weight"].float().clone(),
    )
    scale = cfg.width**0.5 if cfg.scaled_embedding else 1
    positions[_FIRST_POSITION] += scale * (tokens[target.ids.index(start)].float() - tokens[_EOS].float())
    weights["decoder.embed_positions.weight"] = positions


def _unusual(repository: Repository, family: Family, key: str) -> UserError:
    return UserError(f"{repository.name} has a {key} that no {family.name} model has; correct its config")
