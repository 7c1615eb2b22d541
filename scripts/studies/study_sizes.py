"""How much of the studies a run does. The configs hold the full grids, and a smaller size keeps a part of each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from study_texts import Sample

CONFIGS = Path(__file__).resolve().parents[2] / "user_dir_examples" / "studies"


class _TextLoader(yaml.SafeLoader):
    """Values stay as they were typed, as in a sweep. Only << is understood."""


_TextLoader.yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}


@dataclass(frozen=True)
class Size:
    sample: Sample
    beam: int
    seeds: int
    # By config, the values of steer-topk that each of its grids keeps.
    amounts: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def config(self, name: str, folder: Path) -> dict[str, Any]:
        """The config `name` at this size, for the files in `folder`."""
        config = yaml.load((CONFIGS / f"{name}.yaml").read_text("utf-8"), _TextLoader)
        grids = config["grid"] if isinstance(config["grid"], list) else [config["grid"]]
        for grid, amounts in zip(grids, self.amounts.get(name, ()), strict=False):
            grid["steer-topk"] = amounts.split()
        for grid in grids:
            if "steer-seed" in grid:
                grid["steer-seed"] = f"0-{self.seeds - 1}"
            # There is no MaxCorr without a second model, and an LSTM has no feed-forward units.
            if isinstance(files := grid["steer-vector"], list) and isinstance(files[0], str):
                grid["steer-vector"] = [file for file in files if (folder / file).exists()]
        return config | {"grid": grids}


_HALVES = "0% 50% 100%"
_FEWER = {
    "manipulation": ("0% 25% 50% 75% 100%", _HALVES, "0% 100%"),
    "magnitude": (_HALVES,),
    "unpaired": (_HALVES, _HALVES),
    "held-out": (_HALVES,),
    "erasure": ("0% 1% 10%", "0% 10%"),
    "ablation": ("0% 1% 10%", "0% 10%"),
    "selection": ("0% 25% 50% 75%", "0% 25% 50%"),
}

SIZES = {
    "quick": Size(Sample(fitted=200, traced=40, pairs=40, news=40, words=16, treebank=400), 1, 3, _FEWER),
    "standard": Size(Sample(traced=200, news=300), beam=1, seeds=10, amounts=_FEWER),
    "full": Size(Sample(), beam=5, seeds=100),
}
