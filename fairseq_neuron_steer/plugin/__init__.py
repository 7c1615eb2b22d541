"""The plugin: flags, registrations and every patch to fairseq."""

from __future__ import annotations

import functools

import fairseq_neuron_steer.modeling  # noqa: F401 (first, because it imports fairseq quietly)
from fairseq_neuron_steer.plugin import checkpoints, commands, registry, repairs


@functools.cache
def install() -> None:
    """Add the plugin to fairseq. Calling this again does nothing."""
    registry.register()
    checkpoints.install()
    repairs.install()
    commands.install()
