"""Faults in fairseq that are mended for the whole process."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable
from typing import Any

from fairseq import utils
from fairseq.tasks.translation_from_pretrained_bart import TranslationFromPretrainedBARTTask

_PACKAGE = __name__.partition(".")[0]


def install() -> None:
    # The mBART task still reads self.args, which its base class renamed.
    if "args" not in vars(TranslationFromPretrainedBARTTask):
        TranslationFromPretrainedBARTTask.args = property(lambda task: task.cfg)
    utils.import_user_module = _once(utils.import_user_module)
    _ignore_deprecations()


def _once(import_user_module: Callable[[Any], None]) -> Callable[[Any], None]:
    """Given as --user-dir when already imported, the package would be refused as "not globally unique"."""

    @functools.wraps(import_user_module)
    def wrapped(args: Any) -> None:
        user_dir = getattr(args, "user_dir", None)
        if user_dir is None or os.path.basename(os.path.normpath(user_dir)) != _PACKAGE:
            import_user_module(args)

    return wrapped


def _ignore_deprecations() -> None:
    # These are about how fairseq calls hydra and torch, and users can do nothing about them.
    warnings.filterwarnings("ignore", message=r"(?s).*(hydra\.cc/docs|version_base|'pin_memory' argument)")
    for category in (UserWarning, FutureWarning):
        warnings.filterwarnings("ignore", module=r"(hydra|omegaconf|fairseq)(\.|$)", category=category)
