from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", help="google-t5/t5-small, t5-base or t5-large, or a local folder in their layout")
    parser.add_argument("--output", required=True, metavar="DIR", help="the model folder to write")
    parser.add_argument("-t", "--target-lang", default="de", help="de, fr or ro (default: de)")


def run(args: argparse.Namespace) -> None:
    from fairseq_neuron_steer.modeling.t5_import import import_model

    import_model(args.name, args.output, args.target_lang)
    print(f"wrote {args.output}")
