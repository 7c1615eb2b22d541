"""Repeat the minimal-paraphrases paper and the NeuroX talk on an English-to-German model. Run it again to resume.

python scripts/studies/run.py --model google-t5/t5-small --other-model google-t5/t5-base --data DIR --output DIR
"""

from __future__ import annotations

import argparse
import json
import shutil
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from study_texts import DATA_FILES, RULES, Sample, read_rows, write_lines, write_texts

from fairseq_neuron_steer.cli.corpus_options import add_cluster
from fairseq_neuron_steer.cli.main import main as neuron_steer
from fairseq_neuron_steer.cli.model_options import add_model_options, model_source
from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.edits.steering import Steering
from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.experiments.config import SweepConfig
from fairseq_neuron_steer.experiments.corpus import Corpus, Work, run_corpus
from fairseq_neuron_steer.experiments.identity import file_digest
from fairseq_neuron_steer.experiments.runners import Runner, running
from fairseq_neuron_steer.experiments.sweep import Sweep
from fairseq_neuron_steer.files.errors import UserError, failures_reported, notify
from fairseq_neuron_steer.files.output import claimed, staged_folder, write_json
from fairseq_neuron_steer.reports.study_figures import draw_manipulation
from fairseq_neuron_steer.reports.sweep_results import Setting

CONFIGS = Path(__file__).resolve().parents[2] / "user_dir_examples" / "studies"
# name: the pairs, and whether the input is their paraphrase column.
DIRECTIONS = {
    "passive2active": ("voice", True),
    "active2passive": ("voice", False),
    "noun2clause": ("clause", True),
    "clause2noun": ("clause", False),
}
FIGURES = {
    "paper-01-correlations": "correlations/voice/kinds",
    "paper-04-erasure": "news/erasure/figures/sweep-curves-1",
    "paper-05-overlap": "correlations/voice/overlap",
    "paper-06a-mean": "correlations/voice/para/maps",
    "paper-06b-min": "correlations/pooling-min/maps",
    "paper-06c-max": "correlations/pooling-max/maps",
    "paper-07a-attention": "correlations/site-attention/maps",
    "paper-07b-residual": "correlations/site-residual/maps",
    "paper-07c-ffn-output": "correlations/site-ffn-output/maps",
    "paper-07d-layer": "correlations/voice/para/maps",
    "paper-08-correlations": "correlations/clause/kinds",
    "paper-10-held-out": "news/held-out/figures/sweep-curves-1",
    "paper-11a-strength": "passive2active/magnitude/figures/sweep-curves-1",
    "paper-11a-alpha": "passive2active/magnitude/figures/sweep-curves-2",
    "paper-11b-strength": "active2passive/magnitude/figures/sweep-curves-1",
    "paper-11b-alpha": "active2passive/magnitude/figures/sweep-curves-2",
    "paper-14a-unpaired": "passive2active/unpaired/figures/sweep-curves-1",
    "paper-14b-unpaired": "active2passive/unpaired/figures/sweep-curves-1",
    "talk-ablation": "news/ablation/figures/sweep-curves-1",
    **{f"talk-{name}": f"{name}/clamping/figures/sweep-curves-1" for pair in RULES.items() for name in pair},
}
MANIPULATION_FIGURES = dict(zip(DIRECTIONS, ("02-03", "09", "12", "13"), strict=True))


@dataclass(frozen=True)
class Size:
    """The configs hold the full grids. A smaller size keeps only these shares of the neurons."""

    sample: Sample
    beam: int
    seeds: int
    steered: tuple[str, ...] | None = None
    steered_in_clauses: tuple[str, ...] | None = None
    erased: tuple[str, ...] | None = None


SIZES = {
    "quick": Size(
        Sample(200, 40, 24, 16, 400), 1, 3, ("0%", "50%", "75%", "100%"), ("0%", "50%", "100%"), ("1%", "10%")
    ),
    "full": Size(Sample(), beam=5, seeds=100),
}


class Studies:
    """Every file appears whole or not at all, so one that is there is not made again."""

    def __init__(self, args: argparse.Namespace, size: Size, runner: Runner) -> None:
        self.args, self.size, self.runner, self.folder = args, size, runner, args.output
        self.model, self.texts = runner.model.translator, args.output / "texts"
        source = replace(runner.model.source.absolute(), device=args.device)
        named = {"model": source.model, "checkpoint": source.checkpoint, "device": source.device}
        named |= {"user-dir": source.user_dir, "source-lang": source.source_lang, "target-lang": source.target_lang}
        named |= {"precision": source.run.precision, "no-fast-path": not source.run.fast_path}
        self.model_keys = {key: value for key, value in named.items() if value}

    def run(self) -> None:
        if not (self.texts / "done").exists():
            write_texts(self.args.data, self.texts, self.size.sample)
            (self.texts / "done").touch()
        self.analyse()
        for name, (pairs, backwards) in DIRECTIONS.items():
            self.manipulate(name, pairs, backwards)
        self.erase()
        for rule, opposite in RULES.items():
            self.clamp(rule, rule, backwards=False)
            self.clamp(opposite, rule, backwards=True)
        with staged_folder(self.folder / "figures") as scratch:
            for name, stem in FIGURES.items():
                for kind in ("png", "pdf"):
                    if (file := self.folder / f"{stem}.{kind}").exists():
                        shutil.copy(file, scratch / f"{name}.{kind}")

    def analyse(self) -> None:
        other = ["--other-model", self.args.other_model] if self.args.other_model else []
        voice, splits = ["--pairs", self.texts / "voice-fit.tsv"], f"--splits={self.size.seeds}"
        self.command("correlations/voice", "correlate", *voice, "--kind=all", splits, *other)
        clause = ["--pairs", self.texts / "clause-fit.tsv", "--kind", "para", "pos", "token"]
        self.command("correlations/clause", "correlate", *clause, *(["model", *other] if other else []))
        for pooling in ("min", "max"):
            self.command(f"correlations/pooling-{pooling}", "correlate", *voice, f"--pooling={pooling}")
        for site in {"attention", "residual", "ffn-output"} & self.model.info.shapes.keys():
            self.command(f"correlations/site-{site}", "correlate", *voice, f"--site={site}")
        if other:
            self.command("correlations/max", "correlate", *voice, "--kind=max", *other)
        treebank = ["--train", self.texts / "treebank-fit.conllu", "--test", self.texts / "treebank-test.conllu"]
        self.command("probe", "probe", *treebank, "--label=upos", "--quick")

    def manipulate(self, name: str, pairs: str, backwards: bool) -> None:
        folder = self.test_set(name, pairs, backwards)
        self.translate(folder / "input.en", folder / "given.de")
        self.fit(folder / "edit.pt", pairs, backwards, method="mean-diff")
        figure = self.folder / "figures" / f"paper-{MANIPULATION_FIGURES[name]}-{name}"
        keys = {} if pairs == "voice" else {"detect": None}
        if settings := self.sweep(folder, "manipulation", again=not figure.with_suffix(".pdf").exists(), **keys):
            draw_manipulation(figure, settings)
        if pairs != "voice":
            return
        self.sweep(folder, "magnitude")
        edit = Steering.load(folder / "edit.pt")
        paired = edit.tensors["vector"]
        for number, difference in enumerate(np.load(self.folder / "correlations/voice/unpaired/split_differences.npy")):
            vector = paired.new_tensor(-difference if backwards else difference)
            unpaired = replace(edit, tensors={"vector": vector * paired.norm() / vector.norm()}, notes={})
            unpaired.save(folder / "splits" / f"{number:03}.pt")
        self.sweep(folder, "unpaired")

    def erase(self) -> None:
        folder = self.test_set("news", "news", backwards=False, translated=False)
        rankings = {"paracorr": "correlations/voice/para", "maxcorr": "correlations/max", "probe": "probe"}
        for name, place in rankings.items():
            if (self.folder / place).exists():
                Ranking.load(self.folder / place / "ranking.json").save(folder / f"{name}.json")
        Ranking.from_scores(np.random.default_rng(0).random(self.model.info.shape())).save(folder / "random.json")
        for config in ("held-out", "erasure", "ablation"):
            self.sweep(folder, config)

    def clamp(self, attribute: str, pairs: str, backwards: bool) -> None:
        folder = self.test_set(attribute, pairs, backwards)
        self.fit(folder / "clamp.pt", pairs, backwards, method="clamp", neurons="1%")
        self.sweep(folder, "clamping", detect=[attribute])

    def test_set(self, name: str, pairs: str, backwards: bool, translated: bool = True) -> Path:
        """The paper's Google references were never published; the model's own translation stands for each form."""
        folder = self.folder / name
        *forms, human = zip(*read_rows(self.texts / f"{pairs}-test.tsv"), strict=True)
        for file, lines in (("input.en", forms[backwards]), ("wanted.en", forms[not backwards]), ("human.de", human)):
            write_lines(folder / file, lines)
        if translated:
            self.translate(folder / "wanted.en", folder / "wanted.de")
        return folder

    def translate(self, text: Path, output: Path) -> None:
        if not output.exists():
            run_corpus(self.runner, Work(self.model.plan, Search(self.size.beam)), Corpus(str(text)), str(output))

    def fit(self, output: Path, pairs: str, backwards: bool, **settings: Any) -> None:
        from fairseq_neuron_steer.fitting.fitter import fit

        if not output.exists():
            rows = read_rows(self.texts / f"{pairs}-fit.tsv")
            fit(self.model, [(row[backwards], row[not backwards]) for row in rows], **settings).save(output)

    def command(self, output: str, *words: object) -> None:
        if not (self.folder / output / "done").exists():
            notify(output)
            flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in self.model_keys.items()]
            neuron_steer([*map(str, words), *flags, "--output", str(self.folder / output)])
            (self.folder / output / "done").touch()

    def sweep(self, folder: Path, name: str, again: bool = False, **keys: Any) -> list[Setting]:
        """Nothing, for one that has finished before. Its config is written beside its files, and runs alone too."""
        config = yaml.load((CONFIGS / f"{name}.yaml").read_text("utf-8"), yaml.BaseLoader)
        for grid in config["grid"] if isinstance(config["grid"], list) else [config["grid"]]:
            self.shrink(grid, folder)
        config |= self.model_keys | {"lang": "de", "beam": self.size.beam, "title": f"{folder.name}: {name}"} | keys
        text, record = yaml.safe_dump(config, sort_keys=False), folder / name / "run.json"
        if not again and record.exists() and json.loads(record.read_bytes())["config"] == text:
            return []
        write_lines(folder / f"{name}.yaml", text.splitlines())
        sweep = Sweep(SweepConfig.load(folder / f"{name}.yaml"), folder / name, self.folder / "translations")
        result = sweep.on(self.runner)
        notify(f"{folder.name}/{name}: {result.translated} of {result.distinct} distinct edits translated")
        return result.settings

    def shrink(self, grid: dict[str, Any], folder: Path) -> None:
        size = self.size
        if "steer-seed" in grid:
            grid["steer-seed"] = f"0-{size.seeds - 1}"
        steered = size.steered_in_clauses if "clause" in folder.name else size.steered
        if "100%" in grid.get("steer-topk", ()) and steered:
            grid["steer-topk"] = list(steered)
        if "ablate-neurons" in grid:
            parts = [(part, part.split(":")) for part in grid["ablate-neurons"]]
            grid["ablate-neurons"] = [
                part
                for part, (file, *_, amount) in parts
                if (folder / file).exists() and (size.erased is None or amount in size.erased)
            ]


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
    parser.add_argument("--size", choices=SIZES, default="quick", help="full is for a cluster (default: quick)")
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
    print(f"{args.output / 'figures'}: {time.monotonic() - start:.0f} s, {time.process_time():.0f} s of CPU here")


if __name__ == "__main__":
    main()
