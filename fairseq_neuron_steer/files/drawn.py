"""Values that draw themselves in a notebook."""

from __future__ import annotations

import importlib
import importlib.util


class Drawn:
    def _repr_html_(self) -> str | None:
        """Without the reports extra, a notebook shows the repr."""
        if importlib.util.find_spec("jinja2") is None:
            return None
        # By name, since the drawings are in a folder above those of the values.
        return importlib.import_module("fairseq_neuron_steer.reports.drawings").draw(self)
