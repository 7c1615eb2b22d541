"""Figures in one house style, drawn without pyplot so that no window opens and no global state changes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.output import replacing

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#777777"

_STYLE: Any = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "font.size": 10,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.markersize": 4,
    "pdf.fonttype": 42,
    "savefig.dpi": 130,
    # Labels come from users' files, where a dollar sign is only a dollar sign.
    "text.parse_math": False,
}


@contextmanager
def drawing(stem: PathLike, width: float = 6.4, height: float = 4.0) -> Iterator[Figure]:
    """Yield an empty figure, sized in inches, that is saved as STEM.png and STEM.pdf if the block ends well."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        for kind, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
            with replacing(Path(f"{stem}.{kind}")) as scratch:
                figure.savefig(scratch, format=kind, metadata=metadata)
            figure.set_layout_engine("none")  # laid out once, for both files
