"""The NEURONS syntax: a list, a file of entries, a saved mask, or part of a ranking."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fairseq_neuron_steer.edits.model_info import DEFAULT_SITE, ModelInfo, makers_of, site_name
from fairseq_neuron_steer.edits.ready import is_ready_name, members_with
from fairseq_neuron_steer.edits.steering import load_ranking
from fairseq_neuron_steer.files import formats
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.files.lines import read_lines
from fairseq_neuron_steer.text.ranges import parse_range, split_entries

_ENTRY = re.compile(r"(?:([A-Za-z_-]+)/)?([^:/]+):([^:/]+)")
_RANKING_PART = re.compile(r"(?P<path>.+?):(?:(?P<order>top|bottom):)?(?P<amount>[^:]+)", re.IGNORECASE)
_HOW = "write layer:unit entries such as 2:117,5:0-63, ffn/2:117 or heads/3:h5"


# Boolean [layers, width] masks by site.
Neurons = dict[str, Tensor]


def owners_of(spec: Any, models: Sequence[ModelInfo], any_model: bool = False) -> Sequence[int]:
    """The members of an ensemble whose neurons these are: all, unless `spec` takes them from a ranking."""
    part = _ranking_part(spec) if isinstance(spec, str | os.PathLike) else None
    if part and is_ready_name(part["path"]):
        return members_with(part["path"], models, any_model)
    return makers_of(part and load_ranking(part["path"]).fingerprint, models)


def parse_neurons(
    spec: Any, model: ModelInfo, site: str = DEFAULT_SITE, encoding: str = "utf-8", any_model: bool = False
) -> Neurons:
    """The neurons that `spec` names, checked against the model. Entries that name no site are at `site`."""
    if isinstance(spec, Tensor | np.ndarray):
        return _from_mask(torch.as_tensor(spec), "the mask", model, site)
    text = str(spec).strip()
    if os.path.isfile(text):
        return _from_file(text, model, site, encoding)
    if part := _ranking_part(text):
        ranking = load_ranking(part["path"], model, any_model)
        model.check(part["path"], ranking.site, ranking.shape, ranking.fingerprint, any_model)
        return {ranking.site: torch.from_numpy(ranking.select(part["amount"], (part["order"] or "top").lower()))}
    if missing := re.match(r"(.*\.[A-Za-z]+)(:|$)", text):
        if os.path.isfile(missing[1]):
            raise UserError(f"'{text}' is no part of a ranking; write FILE:30, FILE:10% or FILE:bottom:30")
        raise UserError(f"{missing[1]}: no such file; check the path")
    masks: Neurons = {}
    _add_entries(masks, text, model, site)
    if not masks:
        raise UserError(f"no neurons are named; {_HOW}")
    return masks


def _ranking_part(spec: Any) -> re.Match[str] | None:
    part = _RANKING_PART.fullmatch(str(spec).strip())
    return part if part and (os.path.isfile(part["path"]) or is_ready_name(part["path"])) else None


def _from_file(path: str, model: ModelInfo, site: str, encoding: str) -> Neurons:
    if path.lower().endswith(".json"):
        raise UserError(f"{path} ranks every neuron; say how many to take, as in {path}:10%")
    if path.lower().endswith((".pt", ".pth", ".npy")):
        return _from_mask(formats.load_tensors(path), path, model, site)
    masks: Neurons = {}
    for number, line in enumerate(read_lines(path, encoding), start=1):
        entries = line.partition("#")[0].replace('"', " ")
        is_title = not masks and not re.search(r"\d", entries)
        if not is_title:
            with located(f"{path}, line {number}"):
                _add_entries(masks, entries, model, site)
    if not masks:
        raise UserError(f"{path} names no neurons; {_HOW}")
    return masks


def _from_mask(mask: object, name: str, model: ModelInfo, site: str) -> Neurons:
    if not isinstance(mask, Tensor) or mask.dim() != 2 or not ((mask == 0) | (mask == 1)).all():
        raise UserError(f"{name} is not a boolean [layers, width] mask; save one, or take part of a ranking (FILE:10%)")
    model.check(name, site, (mask.shape[0], mask.shape[1]), None)
    return {site: mask.bool().cpu()}


def _add_entries(masks: Neurons, text: str, model: ModelInfo, default_site: str) -> None:
    for entry in split_entries(text):
        match = _ENTRY.fullmatch(entry)
        if match is None:
            raise UserError(f"'{entry}' is not a neuron; {_HOW}")
        site = site_name(match[1] or default_site)
        shape = model.shape(site)
        layers, units = parse_range(match[2], "layer", shape[0]), _units(match[3], model, site)
        mask = masks.setdefault(site, torch.zeros(shape, dtype=torch.bool))
        mask[layers.start : layers.stop, units.start : units.stop] = True


def _units(text: str, model: ModelInfo, site: str) -> range:
    """Units by their numbers, or all those of some heads: h5, h2-4."""
    width = model.shape(site)[1]
    if text[0] not in "hH":
        return parse_range(text, "unit", width)
    if site not in model.heads:
        remedy = f"name one of {', '.join(model.heads)}, as in heads/3:h5" if model.heads else "give units by number"
        raise UserError(f"no heads are known at the site '{site}'; {remedy}")
    heads, size = parse_range(text.lower().replace("h", ""), "head", model.heads[site]), width // model.heads[site]
    return range(heads.start * size, heads.stop * size)
