"""Starting and stopping: the port first, so that a taken one is reported before the model is loaded."""

from __future__ import annotations

import ipaddress
import os
import socket
from collections.abc import Sequence
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from fairseq_neuron_steer.files.errors import UserError
from fairseq_neuron_steer.serving.guards import Access

TOKEN_VARIABLE = "NEURON_STEER_TOKEN"
_SHORTEST_TOKEN = 16


def access_for(host: str, allowed_hosts: Sequence[str]) -> Access:
    """Other machines can reach an address that is not the loopback, and a proxy under another name."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    if token is None and (allowed_hosts or not _is_loopback(host)):
        raise UserError(
            "other machines could reach this server, so it needs a token; "
            f"first run export {TOKEN_VARIABLE}=$(openssl rand -hex 16)"
        )
    if token is not None and len(token) < _SHORTEST_TOKEN:
        raise UserError(f"{TOKEN_VARIABLE} could be guessed; make it at least {_SHORTEST_TOKEN} characters long")
    return Access([host, *allowed_hosts], token)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UserError(f"cannot listen on {host} port {port} ({error}); choose another --port or --host") from None
    # asyncio leaves Nagle's algorithm on for a socket that it did not make, which holds each answer for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = "localhost" if ipaddress.ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    return f"http://{host}:{port}/"


def server_for(app: FastAPI) -> uvicorn.Server:
    """On SIGTERM or SIGINT it takes no more connections, and finishes the requests that it has."""
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, lifespan="off", ws="none"))
