"""Measure the figures of docs/speed.md, and print each as a row of a Markdown table.

    python scripts/benchmarks/speed.py --data DIR [--rows generate ctranslate2] [--model google-t5/t5-base]

DIR holds the public data (see docs/data.md). Run it on an idle machine. The `maps` rows need `pip install nnsight`.
"""

from __future__ import annotations

import argparse
import pkgutil
import tempfile
from pathlib import Path

from measuring import in_own_process

# Each is a function in this folder that takes the arguments and an empty folder, and yields rows.
ROWS = {
    "agreement": "decoding:agreement",
    "ctranslate2": "decoding:ctranslate2",
    "opus-mt": "opus_mt:rows",
    "generate": "decoding:generate",
    "interactive": "decoding:interactive",
    "record": "decoding:record",
    "sweep": "sweep:rows",
    "checked": "decoding:checked",
    "start-up": "commands:start_up",
    "scale": "commands:scale",
    "fit": "commands:fit",
    "parsing": "parsing:rows",
    "import": "commands:import_model",
    "trace": "commands:trace",
    "maps": "tracing:rows",
    "probe": "probe:rows",
    "large-probe": "probe:at_scale",
    "serve": "serve:rows",
}


def print_rows(name: str, args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as work:
        for row in pkgutil.resolve_name(ROWS[name])(args, Path(work)):
            print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--model", default="google-t5/t5-small", help="a Hugging Face name")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=[name for name in ROWS if name != "maps"])
    parser.add_argument("--beams", nargs="+", type=int, default=[5, 1])
    parser.add_argument("--lines", type=int, default=192, help="to decode: the last of newstest2019, which has 1997")
    parser.add_argument("--layouts", type=int, default=3, help="of CTranslate2 to try, up to 3")
    parser.add_argument("--requests", type=int, default=5000, help="to load the server with")
    args = parser.parse_args()
    print("| work | this project | peer | result |\n| --- | --- | --- | --- |", flush=True)
    for name in args.rows:
        in_own_process(print_rows, name, args)


if __name__ == "__main__":
    main()
