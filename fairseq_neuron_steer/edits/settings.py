"""Every setting, declared once. Flags, sweep keys and the Python API's keywords all derive from these fields."""

from __future__ import annotations

import argparse
import difflib
import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, TypeVar

from fairseq_neuron_steer.edits.model_info import (
    DECODER_SITES,
    DEFAULT_SITE,
    ENCODER_SITES,
    SITES,
    ModelInfo,
    site_name,
)
from fairseq_neuron_steer.edits.ranking import ORDERS, Amount
from fairseq_neuron_steer.edits.ready import is_ready_name, locate, members_with
from fairseq_neuron_steer.files.errors import UserError, located
from fairseq_neuron_steer.text.ranges import split_entries

Settings = TypeVar("Settings", bound="_Settings")
_LARGEST_FLOAT32 = 3.4e38
# Each stands for those of its sites that the model has.
_GROUPS = {"all": SITES, "encoder": ENCODER_SITES, "decoder": DECODER_SITES}


def finite_number(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not abs(number) <= _LARGEST_FLOAT32:
        raise UserError(f"'{value}' is not a finite number in float32; write one such as 0.5")
    return number


def _seed(value: object) -> int:
    if not str(value).isdecimal() or int(str(value)) >= 2**63:
        raise UserError(f"'{value}' is not a seed; give a whole number from 0")
    return int(str(value))


def _one_of(*choices: str) -> dict[str, Any]:
    def parse(value: object) -> str:
        if str(value).lower() not in choices:
            raise UserError(f"'{value}' is not one of {', '.join(choices)}")
        return str(value).lower()

    return {"metavar": "|".join(choices), "parse": parse}


def _sites(value: Any) -> tuple[str, ...]:
    names = split_entries(value) if isinstance(value, str) else list(value)
    if not names:
        raise UserError(f"no site is named; choose from {', '.join([*SITES, *_GROUPS])}")
    return tuple(dict.fromkeys(name if name in _GROUPS else site_name(name) for name in names))


def _assignment(value: Any) -> tuple[Any, float]:
    if isinstance(value, str):
        value = value.rsplit("=", 1)
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise UserError("a value is missing; write NEURONS=VALUE, as in 2:117=1.5")
    return value[0], finite_number(value[1])


def _setting(
    flag: str, help: str, default: Any = None, metavar: str = "", parse: Callable[[Any], Any] | None = None, **more: Any
) -> Any:
    """A default of () makes a repeatable setting, and a boolean one a switch."""
    return field(default=default, metadata={"flag": flag, "help": help, "metavar": metavar, "parse": parse, **more})


# What a setting's values may name on disk, so that a sweep can look for it beside its config.
_FILE: dict[str, Any] = {"metavar": "FILE", "names": "file"}
_NEURONS: dict[str, Any] = {"metavar": "NEURONS", "names": "neurons"}


def _for_each_vector(flag: str, help: str, **options: Any) -> Any:
    return _setting(flag, help, default=(), per_vector=True, **options)


@dataclass(frozen=True)
class _Settings:
    def __post_init__(self) -> None:
        for setting in self.by_flag().values():
            given, parse = getattr(self, setting.name), setting.metadata["parse"] or (lambda value: value)
            value: Any = setting.default if given is None else given
            with located("--" + setting.metadata["flag"]):
                if isinstance(setting.default, bool):
                    if not isinstance(value, bool):
                        raise UserError(f"'{value}' is neither true nor false")
                elif setting.default == ():
                    values = value.items() if isinstance(value, Mapping) else value
                    is_many = isinstance(value, list | tuple | Mapping)
                    value = tuple(map(parse, values if is_many else [value]))
                else:
                    value = parse(value)
            object.__setattr__(self, setting.name, value)

    @classmethod
    def by_flag(cls) -> dict[str, Field[Any]]:
        """The fields, keyed by their flags without the leading dashes."""
        return {setting.metadata["flag"]: setting for setting in fields(cls) if setting.metadata}

    @classmethod
    def add_flags(cls, parser: argparse.ArgumentParser, title: str) -> None:
        group = parser.add_argument_group(title)
        for flag, setting in cls.by_flag().items():
            options: dict[str, Any] = {"action": "append", "metavar": setting.metadata["metavar"]}
            if isinstance(setting.default, bool):
                options = {"action": "store_const", "const": True}
            group.add_argument(f"--{flag}", help=setting.metadata["help"].replace("%", "%%"), **options)

    @classmethod
    def flags_in(cls, args: argparse.Namespace) -> dict[str, Any]:
        """The values of the flags that were given."""
        values = {flag: getattr(args, flag.replace("-", "_"), None) for flag in cls.by_flag()}
        return {flag: value for flag, value in values.items() if value is not None}

    @classmethod
    def from_flags(cls: type[Settings], values: Mapping[str, Any]) -> Settings:
        """Settings from values keyed by flag, as a command line or a sweep's grid point gives them."""
        known, keywords = cls.by_flag(), {}
        for flag, value in values.items():
            if flag not in known:
                close = difflib.get_close_matches(flag, known, n=1)
                raise UserError(
                    f"'{flag}' is not a setting; {'did you mean' if close else 'use'} {', '.join(close or known)}"
                )
            setting = known[flag]
            if isinstance(value, list) and setting.default != ():
                if len(value) > 1 and setting.name != "sites":
                    raise UserError(f"--{flag} is given {len(value)} times; give it once")
                value = ",".join(value) if len(value) > 1 else value[0]
            keywords[setting.name] = not value if flag.startswith("no-") else value
        return cls(**keywords)


@dataclass(frozen=True)
class SteeringSettings(_Settings):
    """What to edit. A setting that belongs to a vector is given once for all vectors, or once for each."""

    vectors: Any = _setting(
        "steer-vector", "a steering file, a ready file's name or a bare tensor; repeat to combine edits", (), **_FILE
    )
    strength: Any = _for_each_vector(
        "steer-strength", "multiplies the edit (default 1; 0 is no edit)", metavar="X", parse=finite_number
    )
    alpha: Any = _for_each_vector(
        "steer-alpha", "instead of a strength: scale the whole vector to this length", metavar="A", parse=finite_number
    )
    topk: Any = _for_each_vector(
        "steer-topk", "edit only this share or count of the neurons, by rank", metavar="50%|300", parse=Amount.parse
    )
    order: Any = _for_each_vector("steer-order", "which neurons --steer-topk takes (default top)", **_one_of(*ORDERS))
    ranking: Any = _for_each_vector("steer-ranking", "rank by this file instead of the vector's own", **_FILE)
    seed: Any = _for_each_vector("steer-seed", "for random orders and directions (default 0)", metavar="N", parse=_seed)
    direction: Any = _for_each_vector(
        "steer-direction", "random is a control: a random step of the same length", **_one_of("fitted", "random")
    )
    layers: Any = _for_each_vector("steer-layers", "edit only these layers, counted from 0", metavar="3-5", parse=str)
    mask: Any = _for_each_vector("steer-mask", "edit only these neurons", **_NEURONS)
    words: Any = _setting(
        "steer-words", "edit only some words: a line of word numbers for each input line", None, **_FILE
    )
    ablate: Any = _setting("ablate-neurons", "zero these: 2:117,5:0-63 or a file or ranking.json:10%", (), **_NEURONS)
    set: Any = _setting(
        "set-neurons", "hold these neurons at a value", (), "NEURONS=VALUE", _assignment, names="neurons"
    )
    patch_from: Any = _setting("patch-from", "a donor line for each input line, for --patch-neurons", None, **_FILE)
    patch: Any = _setting("patch-neurons", "give these the values that they have on the donor line", (), **_NEURONS)
    inline: bool = _setting("steer-inline", "a line may start with its own settings and a tab: feminine=1@2", False)
    any_model: bool = _setting(
        "steer-any-model", "accept files for another model or target language, as for a fine-tuned copy", False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for flag, setting in self.by_flag().items():
            given = len(getattr(self, setting.name)) if setting.metadata.get("per_vector") else 0
            if given and not self.vectors:
                raise UserError(f"--{flag} has no vector to act on; add --steer-vector FILE")
            if given > 1 and given != len(self.vectors):
                raise UserError(
                    f"--{flag} is given {given} times for {len(self.vectors)} vectors; give it once, or once for each"
                )
        if self.strength and self.alpha:
            raise UserError("--steer-strength and --steer-alpha both set the step; give one of them")
        if (self.order or self.ranking) and not self.topk:
            raise UserError("--steer-order and --steer-ranking say which neurons --steer-topk takes; add --steer-topk")
        if self.inline and not self.vectors:
            raise UserError(
                "--steer-inline has no vector to act on; add --steer-vector FILE for each name that lines use"
            )
        if bool(self.patch) != (self.patch_from is not None):
            raise UserError("--patch-from FILE and --patch-neurons NEURONS go together; give both")
        if self.words is not None and not self.has_edits:
            raise UserError(
                "--steer-words has no edit to restrict; add --steer-vector, --ablate-neurons, --set-neurons or a patch"
            )

    @property
    def has_edits(self) -> bool:
        return bool(self.vectors or self.ablate or self.set or self.patch)

    def files(self) -> list[str]:
        """The existing files that these settings read, a ranking behind "FILE:10%" included."""
        return list(filter(os.path.isfile, self._sources()))

    def ready_files(self, models: Sequence[ModelInfo]) -> list[str]:
        """The files that their ready names stand for."""
        names = filter(is_ready_name, self._sources())
        return [
            str(locate(name, models[each], self.any_model))
            for name in names
            for each in members_with(name, models, self.any_model)
        ]

    def _sources(self) -> list[str]:
        specs = [*self.vectors, *self.ranking, *self.mask, self.words, *self.ablate, *(spec for spec, _ in self.set)]
        specs += [self.patch_from, *self.patch]
        texts = [str(spec) for spec in specs if isinstance(spec, str | os.PathLike)]
        return [text.rsplit(":", cuts)[0] for text in texts for cuts in range(3)]

    def of_vector(self, index: int, name: str, default: Any = None) -> Any:
        values = getattr(self, name)
        return values[index % len(values)] if values else default


@dataclass(frozen=True)
class RecordSettings(_Settings):
    """What to record."""

    path: Any = _setting("dump-activations", "write the activations, edits included", None, "FILE.hdf5")
    sites: Any = _setting(
        "dump-sites", f"of {', '.join([*SITES, *_GROUPS])} (default layer)", DEFAULT_SITE, "SITES", _sites
    )
    unit: str = _setting(
        "dump-unit", "one vector for each (default word)", "word", **_one_of("word", "token", "sentence")
    )
    subword: str = _setting(
        "dump-subword", "the sub-word that stands for a word (default last)", "last", **_one_of("last", "first", "mean")
    )
    dtype: str = _setting(
        "dump-dtype", "of the stored values (default float32)", "float32", **_one_of("float32", "float16")
    )

    # For fitting, whose edits reach EOS too: with the unit "token", it gets a row.
    with_eos: bool = False
    # For patching: so does every token that the model reads, language tags and a task prefix included.
    with_prefix: bool = False
    # Of the translation that the decoder's sites belong to, where nothing else asks for one.
    beam: int = 5

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", {"fp32": "float32", "fp16": "float16"}.get(self.dtype, self.dtype))
        super().__post_init__()

    def reaches(self, sites: Collection[str]) -> bool:
        return any(site in sites for name in self.sites for site in _GROUPS.get(name, [name]))

    def sites_of(self, model: ModelInfo, among: Collection[str] = SITES) -> list[str]:
        found = []
        for name in self.sites:
            own = [site for site in _GROUPS.get(name, ()) if site in model.shapes] or [name]
            model.shape(own[0])
            found += [site for site in own if site in among]
        return list(dict.fromkeys(found))


@dataclass(frozen=True)
class RunSettings(_Settings):
    """How to compute."""

    precision: str = _setting(
        "precision", "arithmetic of the fast path (default fp32)", "fp32", **_one_of("fp32", "bf16", "int8")
    )
    fast_path: bool = _setting("no-fast-path", "run fairseq's modules as they are", True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision != "fp32" and not self.fast_path:
            raise UserError(f"--precision {self.precision} belongs to the fast path; drop it or --no-fast-path")


@dataclass(frozen=True)
class Flags:
    """All that a command line asks of a run."""

    steering: SteeringSettings
    record: RecordSettings | None
    run: RunSettings
    encoding: str

    @property
    def dump_path(self) -> str | None:
        return self.record.path if self.record else None

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> Flags:
        steering, record, run = (kind.flags_in(args) for kind in (SteeringSettings, RecordSettings, RunSettings))
        if record and "dump-activations" not in record:
            raise UserError(f"--{next(iter(record))} has nothing to act on; add --dump-activations FILE")
        recording = RecordSettings.from_flags(record) if record else None
        if recording and (beam := getattr(args, "record_beam", None)):
            recording = replace(recording, beam=beam)
        return cls(SteeringSettings.from_flags(steering), recording, RunSettings.from_flags(run), args.encoding)
