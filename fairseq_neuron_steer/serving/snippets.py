"""The command and the Python that repeat a request. Users' text is always quoted."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from typing import Any

from fairseq_neuron_steer.edits.settings import RunSettings
from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.experiments.model import ModelSource
from fairseq_neuron_steer.files.errors import PROGRAM
from fairseq_neuron_steer.files.shell import flag
from fairseq_neuron_steer.serving.schemas import Translate


def command(asked: Translate, model: ModelSource, vectors: Mapping[str, str]) -> str:
    """For a POSIX shell. Only a line's own settings can aim each edit at other words."""
    is_inline = any(choice.words is not None for choice in asked.edits.values())
    has_strengths = not is_inline and any(choice.strength != 1 for choice in asked.edits.values())
    flags = [flag("model", model.model), *(flag(*option) for option in _loading(model).items())]
    flags += [flag(*option) for option in _decoding(asked).items()]
    for name, choice in asked.edits.items():
        strength = [flag("steer-strength", _number(choice.strength))] * has_strengths
        flags.append(" ".join([flag("steer-vector", vectors[name]), *strength]))
    flags += ["--steer-inline"] * is_inline
    flags += [flag("set-neurons", f"{neuron}={_number(value)}") for neuron, value in asked.clamps.items()]
    if is_inline:
        printing = ["%s\\t%s\\n", *(part for row in enumerate(asked.text) for part in (_inline(asked, row[0]), row[1]))]
    else:
        printing = ["%s\\n", *asked.text]
    return f"printf {shlex.join(printing)} |\n  {PROGRAM} translate " + " \\\n    ".join(flags)


def python(asked: Translate, model: ModelSource, vectors: Mapping[str, str]) -> str:
    code = [
        "from fairseq_neuron_steer import Translator",
        "",
        f"model = Translator.load({_arguments(model.model, **_loading(model))})",
    ]
    for name, choice in asked.edits.items():
        code.append(f"model = model.steered({_arguments(vectors[name], **choice.model_dump(exclude_defaults=True))})")
    if asked.clamps:
        code.append(f"model = model.steered({_arguments(set=asked.clamps)})")
    code += [f"for result in model.results({_arguments(asked.text, **_decoding(asked))}):", "    print(result.text)"]
    return "\n".join(code)


def _loading(model: ModelSource) -> dict[str, Any]:
    """The keywords of `Translator.load` that are not at their defaults."""
    own = {name: value for name, value in vars(model).items() if name not in ("model", "run", "splitting")}
    run = {name: value for name, value in vars(model.run).items() if value != getattr(RunSettings(), name)}
    return {name: value for name, value in (own | run | vars(model.splitting)).items() if value is not None}


def _decoding(asked: Translate) -> dict[str, Any]:
    return ({"beam": asked.beam} if asked.beam != Search.beam else {}) | ({"raw": True} if asked.raw else {})


def _inline(asked: Translate, line: int) -> str:
    settings = []
    for name, choice in asked.edits.items():
        words = choice.words and ",".join(map(str, choice.words[line]))
        settings.append(
            f"{name}=0" if words == "" else f"{name}={_number(choice.strength)}{'@' + words if words else ''}"
        )
    return ",".join(settings)


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _arguments(*values: object, **keywords: object) -> str:
    return ", ".join([*map(repr, values), *(f"{name}={value!r}" for name, value in keywords.items())])
