"""Commands that a user can paste into a POSIX shell."""

from __future__ import annotations

import shlex


def flag(name: str, value: object) -> str:
    dashed = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{dashed}" if value else f"--no-{dashed}"
    dashes, separator = "-" if len(name) == 1 else "--", "=" if str(value).startswith("-") else " "
    return f"{dashes}{dashed}{separator}{shlex.quote(str(value))}"


def flags(**values: object) -> str:
    """A value of None leaves its flag out."""
    return " ".join(flag(name, value) for name, value in values.items() if value is not None)
