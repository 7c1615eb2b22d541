"""Repeat the minimal-paraphrases paper and the NeuroX talk on an English-to-German model. Run it again to resume.

python scripts/studies/run.py --model google-t5/t5-small --other-model google-t5/t5-base --data DIR --output DIR
"""

from __future__ import annotations

import argparse
import json
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from study_experiments import Studies
from study_sizes import SIZES
from study_texts import DATA_FILES

from fairseq_neuron_steer.cli.corpus_options import add_cluster
from fairseq_neuron_steer.cli.model_options import add_model_options, model_source
from fairseq_neuron_steer.experiments.identity import file_digest
from fairseq_neuron_steer.experiments.runners import running
from fairseq_neuron_steer.files.errors import UserError, failures_reported
from fairseq_neuron_steer.files.output import claimed, write_json


def refuse_other_study(record: Path, identity: dict[str, Any]) -> None:
    if record.exists() and (earlier := json.loads(record.read_bytes())) != json.loads(json.dumps(identity)):
        changed = [key for key, value in json.loads(json.dumps(identity)).items() if earlier.get(key) != value]
        raise UserError(f"{record.parent} holds a study with another {' and '.join(changed)}; choose another --output")
    write_json(record, identity)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_model_options(parser)
    parser.add_argument("--other-model", help="for cross-model correlation, which is left out without one")
    parser.add_argument("--data", type=Path, required=True, help="holds minimal_paraphrases, wmt19 and ud")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--size", choices=SIZES, default="standard", help="full is for a cluster (default: standard)")
    add_cluster(parser)
    args = parser.parse_args()
    start, size = time.monotonic(), SIZES[args.size]
    with failures_reported():
        data = {file: file_digest(args.data / file) for file in DATA_FILES.values()}
        with running(model_source(args), args.cluster) as runner, claimed(args.output):
            from fairseq_neuron_steer.modeling.folders import ModelFolder

            runner.model.translator.info.shape()  # refuses an ensemble
            other = args.other_model and [file_digest(file) for file in ModelFolder.find(args.other_model).files()]
            identity = {"model": runner.model.identity, "other model": other, "data": data, "size": asdict(size)}
            refuse_other_study(args.output / "study.json", identity)
            Studies(args, size, runner).run()
    print(f"{args.output / 'summary.md'}: {time.monotonic() - start:.0f} s, {time.process_time():.0f} s of CPU here")


if __name__ == "__main__":
    main()
