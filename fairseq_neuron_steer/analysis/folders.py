"""Result folders that never mix the files of two runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fairseq_neuron_steer.files.lines import PathLike, read_lines
from fairseq_neuron_steer.files.output import refuse_overwriting, staged_folder

_MANIFEST = ".files"


@contextmanager
def results_folder(folder: PathLike, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Like `staged_folder`, and then removes what an earlier run wrote there and this one did not."""
    target, inputs = Path(folder), list(inputs)
    with staged_folder(target, inputs) as scratch:
        earlier = set(read_lines(target / _MANIFEST)) if (target / _MANIFEST).is_file() else set()
        yield scratch
        written = {file.relative_to(scratch).as_posix() for file in scratch.rglob("*") if file.is_file()}
        listed = (target / name for name in earlier - written)
        stale = [file for file in listed if file.is_file() and file.resolve().is_relative_to(target.resolve())]
        refuse_overwriting(stale, inputs)
        (scratch / _MANIFEST).write_text("".join(name + "\n" for name in sorted(written)), encoding="utf-8")
    for file in stale:
        file.unlink()


def model_folder(folder: Path, number: int) -> Path:
    """The first model's results lie in the folder itself, and the others' in model-2 and on."""
    return folder / f"model-{number + 1}" if number else folder
