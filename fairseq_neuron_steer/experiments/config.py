"""A sweep's config, checked as far as it can be without the model."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from yaml import MappingNode, Node

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.experiments import text_yaml
from fairseq_neuron_steer.experiments.corpus import Corpus
from fairseq_neuron_steer.experiments.grid import FLAGS, Point, beside, existing_file, expand
from fairseq_neuron_steer.experiments.model import ModelSource
from fairseq_neuron_steer.experiments.text_yaml import at, flag_spelling, is_nothing, listed, one
from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.language.detectors import known_attributes
from fairseq_neuron_steer.text.splitting import Splitting

# BLEU against the unedited translation goes by this name.
BASELINE = "baseline"


@dataclass(frozen=True)
class SweepConfig:
    path: Path
    text: str
    title: str
    model: ModelSource
    corpus: Corpus
    references: Mapping[str, str]
    detect: list[str]
    lang: str | None
    search: Search
    points: list[Point]
    # Points that differ only in these flags are repeats of one setting.
    average_over: list[str]

    @classmethod
    def load(cls, path: PathLike, encoding: str = "utf-8") -> SweepConfig:
        """`encoding` is the config's own, and the default for the texts that it names."""
        root, text = text_yaml.read_yaml(path, encoding)
        nodes = text_yaml.by_key(root, KEYS, FLAGS, "indent it under grid")
        folder = Path(path).parent
        try:
            keys = _Keys.model_validate({k: node for k, node in nodes.items() if not is_nothing(node)}, context=folder)
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "missing":
                raise UserError(f"{path}: '{first['loc'][0]}' is missing; a sweep needs model, input, grid") from None
            with at(first["input"], ": ".join(map(str, first["loc"]))):
                raise first["ctx"]["error"] from None
        points = expand(keys.grid, folder, KEYS)
        for flag in keys.average_over:
            if not any(flag in point.labels for point in points):
                with at(nodes["average-over"], "average-over"):
                    raise UserError(f"'{flag}' is not a key of the grid; name one that is")
        run = RunSettings(keys.precision, not keys.no_fast_path)
        languages = keys.source_lang, keys.target_lang
        splitting = Splitting(keys.moses, keys.dash_splits, keys.escape, keys.lowercase, keys.truecase)
        return cls(
            path=Path(path),
            text=text,
            title=keys.title or Path(path).stem,
            model=ModelSource(keys.model, keys.checkpoint, *languages, run, keys.device, keys.user_dir, splitting),
            corpus=Corpus(keys.input, keys.encoding or encoding, keys.skip_overlong or keys.skip_invalid),
            references=keys.references,
            detect=keys.detect,
            lang=keys.lang and keys.lang.lower(),
            search=Search(keys.beam, keys.batch_size, keys.max_len_b),
            points=points,
            average_over=["steer-seed", *keys.average_over],
        )

    def files(self) -> list[str]:
        """Every file that the sweep reads, but for the model's."""
        steering = (file for point in self.points for file in point.settings.files())
        return list(dict.fromkeys([str(self.path), str(self.corpus.path), *self.references.values(), *steering]))


def _whole_number(node: Node) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", one(node)):
        raise UserError(f"'{one(node)}' is not a whole number of at least 1")
    return int(one(node))


def _model(node: Node, info: Any) -> str:
    """A folder of that name where the command happens to run is not the config's."""
    path = beside(info.context, name := one(node))
    return path if os.path.exists(path) or os.path.exists(name) else name


def _imported(node: Node, info: Any) -> str:
    """Imported at once, so that the grid can name the edits that it registers."""
    if not os.path.isdir(path := beside(info.context, one(node))):
        raise UserError(f"{path}: no such folder; paths start at the config's folder")
    from fairseq_neuron_steer.translator import import_user_dir

    import_user_dir(path)
    return path


def _precision(node: Node, info: Any) -> str:
    return RunSettings(one(node), not info.data.get("no_fast_path")).precision


def _named(node: Node) -> dict[str, Node]:
    """A file that is given no name goes by its stem."""
    files: dict[str, Node] = {}
    for item in listed(node):
        for key, file in text_yaml.pairs(item) if isinstance(item, MappingNode) else [(None, item)]:
            name = one(key) if key else Path(one(file)).stem
            if name.casefold() in (BASELINE, *map(str.casefold, files)):
                raise UserError(f"the name '{name}' is taken; give each file its own, as in {{one: a.de, two: b.de}}")
            files[name] = file
    return files


def _words(node: Node) -> list[str]:
    words = (word for item in listed(node) for word in re.split(r"[\s,;]+", one(item)) if word)
    return list(dict.fromkeys(map(flag_spelling, words)))


def _attributes(node: Node) -> list[str]:
    known = dict.fromkeys(name for table in known_attributes().values() for name in table)
    if unknown := [name for name in _words(node) if name not in known]:
        raise UserError(f"'{unknown[0]}' cannot be detected; choose from {', '.join(known)}")
    return _words(node)


_Text = Annotated[str | None, BeforeValidator(one)]
_Switch = Annotated[bool, BeforeValidator(text_yaml.switch)]
_Count = Annotated[int, BeforeValidator(_whole_number)]
_File = Annotated[str, BeforeValidator(lambda node, info: existing_file(info.context, one(node)))]


class _Keys(BaseModel, alias_generator=flag_spelling):
    """What a config may say. Each value comes as a YAML node, and the context is the config's folder."""

    model: Annotated[str, BeforeValidator(_model)]
    input: _File
    grid: Any
    references: Annotated[dict[str, _File], BeforeValidator(_named)] = {}
    detect: Annotated[list[str], BeforeValidator(_attributes)] = []
    lang: _Text = None
    title: _Text = None
    average_over: Annotated[list[str], BeforeValidator(_words)] = []
    encoding: _Text = None
    skip_overlong: _Switch = False
    skip_invalid: _Switch = Field(False, alias="skip-invalid-size-inputs-valid-test")
    beam: _Count = Search.beam
    batch_size: _Count | None = None
    max_len_b: _Count | None = None
    checkpoint: _Text = None
    source_lang: _Text = None
    target_lang: _Text = None
    user_dir: Annotated[str | None, BeforeValidator(_imported)] = None
    moses: _Switch | None = None
    dash_splits: _Switch | None = None
    escape: _Switch | None = None
    lowercase: _Switch | None = None
    truecase: _Switch | None = None
    device: _Text = None
    no_fast_path: _Switch = False
    precision: Annotated[str, BeforeValidator(_precision)] = RunSettings.precision


KEYS = [str(field.alias) for field in _Keys.model_fields.values()]
