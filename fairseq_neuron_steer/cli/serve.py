from __future__ import annotations

import argparse
from contextlib import suppress

from fairseq_neuron_steer.cli.model_options import add_model_options, model_source
from fairseq_neuron_steer.cli.options import add_encoding, positive_int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    many: dict = {"action": "append", "default": []}
    offer = parser.add_argument_group("What requests may name")
    offer.add_argument("--steer-vector", metavar="FILE", help="an edit beside the ready ones; repeatable", **many)
    offer.add_argument("--ranking", metavar="FILE", help="for the playground to step through; repeatable", **many)
    offer.add_argument("--reference", metavar="FILE", help="source text that sets each neuron's usual range")
    add_encoding(parser)
    parser.add_argument("--beam", type=positive_int, default=5, help="unless a request says (default: 5)")
    parser.add_argument("--raw", action="store_true", help="no splitting, checks or retries, unless a request says")
    server = parser.add_argument_group("Server")
    server.add_argument("--port", type=int, default=8000, metavar="N", help="0 takes a free one (default: 8000)")
    server.add_argument("--host", default="127.0.0.1", metavar="ADDRESS", help="any other needs NEURON_STEER_TOKEN")
    server.add_argument("--allow-host", metavar="NAME", help="a name that clients call it by; repeatable", **many)
    server.add_argument("--queue", type=positive_int, default=128, metavar="N", help="requests at once (default: 128)")


def run(args: argparse.Namespace) -> None:
    from fairseq_neuron_steer.serving.server import access_for, address, listen, server_for

    access, model = access_for(args.host, args.allow_host), model_source(args)
    with listen(args.host, args.port) as listener:
        from fairseq_neuron_steer.serving.loading import Served

        # isort: split
        from fairseq_neuron_steer.serving.app import build_app

        served = Served(model, args.steer_vector, args.ranking, args.reference, args.encoding, args.beam, args.raw)
        server = server_for(build_app(*served.load(), access, args.queue))
        # uvicorn raises the signal again once it has finished, and for a server that is the normal end.
        with suppress(KeyboardInterrupt):
            print(f"The playground is at {address(listener)} and the API's manual at {address(listener)}docs")
            server.run([listener])
