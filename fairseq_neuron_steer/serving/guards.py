"""What every request must pass before it is parsed: its Host, its Origin, the token and its size."""

from __future__ import annotations

import asyncio
import base64
import hmac
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 256 * 1024
_BODY_SECONDS = 10
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^\s:/@]+))(?::\d+)?")


@dataclass(frozen=True)
class Access:
    """`hosts` are names that clients may call the server by, beside localhost and the address that they reach."""

    hosts: Collection[str] = ()
    token: str | None = None


class Guard:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._token = app, access.token
        self._hosts = {*_LOOPBACK, *map(str.lower, access.hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            self._check_origin(request)
            self._check_token(request)
            unread: list[Message] = [{"type": "http.request", "body": await _body(request)}]
        except HTTPException as refusal:
            await JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)(scope, receive, send)
        except ClientDisconnect:
            pass
        else:

            async def receive_again() -> Message:
                return unread.pop() if unread else await receive()

            await self._app(scope, receive_again, send)

    def _check_origin(self, request: Request) -> None:
        """Another site's page reaches a local server under its own Host (DNS rebinding), or with its own Origin."""
        host = request.headers.get("host", "").lower()
        match = _HOST.fullmatch(host)
        if not match or (match[1] or match[2]) not in {*self._hosts, request.scope["server"][0]}:
            raise HTTPException(403, "the server does not go by this Host; start it with --allow-host NAME")
        if request.headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "the request comes from another site's page; call the API from a program")

    def _check_token(self, request: Request) -> None:
        if self._token is None or request.scope["path"] == "/health":
            return
        scheme, _, text = request.headers.get("authorization", "").partition(" ")
        given = text.strip().encode("latin-1")
        # Browsers ask for a password by themselves, and then send it with each of the page's calls.
        if scheme.lower() == "basic":
            with suppress(ValueError):
                given = base64.b64decode(given).partition(b":")[2]
        if not hmac.compare_digest(given, self._token.encode()):
            how = "send 'Authorization: Bearer TOKEN', or in a browser give it as the password"
            challenge = {"WWW-Authenticate": 'Basic realm="neuron-steer", charset="UTF-8"'}
            raise HTTPException(401, f"the token is missing or wrong; {how}", challenge)


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"the body is over {MAX_BODY:,} bytes; send the text in several requests")
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_large

    async def read() -> bytes:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY:
                raise too_large
        return bytes(body)

    try:
        # A body that never ends would keep the server from stopping.
        return await asyncio.wait_for(read(), _BODY_SECONDS)
    except asyncio.TimeoutError:
        raise HTTPException(408, f"the body took over {_BODY_SECONDS} s to arrive; send it again") from None
