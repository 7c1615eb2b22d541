"""Traces, rankings and coloured sentences as HTML with no script: in a notebook, or as the report of `trace`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.reports.pages import templates, write_page

if TYPE_CHECKING:
    from fairseq_neuron_steer.analysis.tracing.study import Trace

# The explorer's colours, below and above zero.
_LOW, _HIGH = "86,164,224", "240,131,58"


def draw(value: object) -> str:
    """By the macro that has the name of its class."""
    macros = templates().get_template("drawings.html").make_module(_HELPERS)
    return str(macros.framed(getattr(macros, type(value).__name__)(value)))  # type: ignore[attr-defined]


def write_trace_report(trace: Trace, path: PathLike, title: str) -> None:
    write_page("trace.html", path, trace=trace, title=title, **_HELPERS)


def _shade(value: float, largest: float) -> str:
    return f"background:rgba({_HIGH if value > 0 else _LOW},{min(1.0, abs(value) / largest) if largest else 0:.2f})"


def _largest(values: Any) -> float:
    return float(np.abs(np.asarray(list(values), dtype=float)).max(initial=0))


_HELPERS = {"shade": _shade, "largest": _largest, "zip": zip}
