"""The routes."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse

from fairseq_neuron_steer import __version__
from fairseq_neuron_steer.files.errors import PROGRAM
from fairseq_neuron_steer.reports.neuron_views import site_view
from fairseq_neuron_steer.reports.pages import templates
from fairseq_neuron_steer.serving import schemas
from fairseq_neuron_steer.serving.guards import MAX_BODY, Access, Guard
from fairseq_neuron_steer.serving.inspecting import Inspecting
from fairseq_neuron_steer.serving.translating import Translating
from fairseq_neuron_steer.serving.workers import Workers

_POLICY = (
    "default-src 'none'; connect-src 'self'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'none'"
)
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Refusal, "description": meaning}
    for status, meaning in {
        401: "The server has a token, and the request lacks it.",
        403: "The Host or the Origin is foreign.",
        413: f"The body is over {MAX_BODY:,} bytes.",
        422: "The request is malformed, or names what the server did not load.",
        429: "The queue is full.",
    }.items()
}


def build_app(translating: Translating, inspecting: Inspecting, access: Access, queue: int) -> FastAPI:
    # FastAPI's own pages of documentation load their scripts from other hosts.
    app = FastAPI(title=PROGRAM, version=__version__, docs_url=None, redoc_url=None, responses=_REFUSALS)
    app.add_middleware(Guard, access=access)
    app.exception_handler(RequestValidationError)(_malformed)
    workers, catalogue = Workers(queue), translating.catalogue

    @app.post("/translate", response_model=schemas.Translations)
    async def translate(asked: schemas.Translate, request: Request) -> Any:
        """Translate lines under some edits, with a verdict on each."""
        return await workers.run(request, partial(translating.translate, asked))

    @app.post("/compare", response_model=schemas.Comparison)
    async def compare(asked: schemas.Compare, request: Request) -> Any:
        """Each sentence's plain and steered translations with their differences, and code that repeats the request."""
        return await workers.run(request, partial(translating.compare, asked))

    @app.post("/neuron", response_model=schemas.Neuron)
    async def neuron(asked: schemas.Inspect, request: Request) -> Any:
        """One neuron's value on each word, and the neurons that respond most to each word."""
        return await workers.run(request, lambda _: inspecting.neuron(asked))

    @app.post("/trace", response_model=schemas.Map)
    async def trace(asked: schemas.Trace, request: Request) -> Any:
        """The layer-by-word map of where two sentences' translations come to differ."""
        return await workers.run(request, partial(inspecting.trace, asked))

    @app.get("/model")
    async def model() -> schemas.Model:
        """What a request may name."""
        return schemas.Model(
            edits=list(catalogue.sources), rankings=list(inspecting.rankings), sites=dict(catalogue.info.shapes)
        )

    @app.get("/health")
    async def health() -> schemas.Health:
        """Answers once the model is ready, also when the queue is full. It needs no token."""
        return schemas.Health(requests=len(workers))

    setup = {
        "edits": list(catalogue.sources),
        "raw": translating.raw,
        "sites": [site_view(*site) for site in catalogue.info.shapes.items()],
        "rankings": [{"name": n, "site": r.site, "order": r.order.tolist()} for n, r in inspecting.rankings.items()],
    }
    _add_page(app, "/", "playground.html", setup=setup, model=Path(translating.source.model).name)
    _add_page(app, "/docs", "api.html", api=app.openapi())
    return app


def _add_page(app: FastAPI, path: str, template: str, **values: object) -> None:
    html = templates(Path(__file__).with_name("templates")).get_template(template).render(**values)
    app.add_route(path, lambda _: HTMLResponse(html, headers={"Content-Security-Policy": _POLICY}))


async def _malformed(_: Request, error: RequestValidationError) -> JSONResponse:
    """One line, as for every other refusal."""
    first = error.errors()[0]
    problem = f"{'.'.join(map(str, first['loc'][1:]))}: {first['msg']}"
    if len(first["loc"]) < 2 or first["type"] == "json_invalid":
        problem = 'the body must be a JSON object such as {"text": ["Hello."]}, sent as Content-Type: application/json'
    return JSONResponse({"detail": f"{problem}; see /docs".encode(errors="replace").decode()}, 422)
