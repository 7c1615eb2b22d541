"""Record, rank and edit the neurons of a fairseq translation model."""

from __future__ import annotations

import importlib
import sys
from typing import Any

__version__ = "0.2.0"

# Exported lazily: commands that need neither torch nor fairseq should not wait for them.
_MODULE_OF_EXPORT = {
    "Activations": "records.activations",
    "Edit": "edits.interventions",
    "Pair": "files.pairs",
    "Ranking": "edits.ranking",
    "Steering": "edits.steering",
    "Translator": "translator",
    "UserError": "files.errors",
    "attribute_word": "analysis.tracing.output_words",
    "detect": "language.detectors",
    "fit": "fitting.fitter",
    "install": "plugin",
    "logit_lens": "analysis.tracing.output_words",
    "paraphrase": "language.paraphrase",
    "patch_map": "analysis.tracing.maps",
    "register_edit": "edits.interventions",
    "score": "language.scoring",
    "steer": "translator",
    "trace": "analysis.tracing.study",
}
__all__ = sorted(_MODULE_OF_EXPORT)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF_EXPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF_EXPORT[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


# Under --user-dir, fairseq is always here first.
if "fairseq" in sys.modules:
    __getattr__("install")()
