"""Self-contained HTML pages from the templates beside this file. Every value is escaped."""

from __future__ import annotations

import base64
from pathlib import Path

import jinja2

from fairseq_neuron_steer.files.lines import PathLike
from fairseq_neuron_steer.files.output import text_output


def write_page(template: str, path: PathLike | None, **values: object) -> None:
    """Render templates/`template`. It inlines styles and scripts with `include`, and pictures with `|png_uri`."""
    with text_output(path) as stream:
        stream.writelines(templates().get_template(template).generate(**values))


def templates(*folders: Path) -> jinja2.Environment:
    """Those in `folders` may include the ones here."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, Path(__file__).with_name("templates")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["png_uri"] = _png_uri
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def _png_uri(path: PathLike) -> str:
    return "data:image/png;base64," + base64.b64encode(Path(path).read_bytes()).decode()
