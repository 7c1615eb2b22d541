"""Pictures as a bonus: commands whose real result is data go on without matplotlib."""

from __future__ import annotations

import importlib.util

from fairseq_neuron_steer.files.errors import notify


def can_draw() -> bool:
    """Whether matplotlib is installed. If not, says so."""
    found = importlib.util.find_spec("matplotlib") is not None
    if not found:
        notify("only data files are written; pictures need the 'reports' extra: pip install '.[reports]'")
    return found
