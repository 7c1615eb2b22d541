"""Changes to someone else's object that last for one block."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

_ABSENT = object()


@contextmanager
def overriding(target: object, **attributes: object) -> Iterator[None]:
    """Shadow attributes of one instance or module, and restore exactly what was there.

    This writes to the instance's dict, so a torch module registers no new child or parameter.
    """
    own = vars(target)
    before = {name: own.get(name, _ABSENT) for name in attributes}
    own.update(attributes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is _ABSENT:
                del own[name]
            else:
                own[name] = value
