"""The studies' experiments, in order. A file appears whole or not at all, so one that is there is not made again."""

from __future__ import annotations

import argparse
import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from study_correlations import POOLINGS, SITES_IN_A_BLOCK, measure_correlations
from study_figures import collect_figures, draw_together
from study_rankings import importance, zeroing
from study_sizes import Size
from study_summary import write_summary
from study_tests import run_tests
from study_texts import RULES, read_rows, write_lines, write_texts

from fairseq_neuron_steer import Ranking, Steering, Translator, fit, trace
from fairseq_neuron_steer.cli.main import main as neuron_steer
from fairseq_neuron_steer.engine.requests import Search
from fairseq_neuron_steer.experiments.config import SweepConfig
from fairseq_neuron_steer.experiments.corpus import Corpus, Work, run_corpus
from fairseq_neuron_steer.experiments.runners import Runner
from fairseq_neuron_steer.experiments.sweep import Sweep
from fairseq_neuron_steer.files.errors import notify
from fairseq_neuron_steer.files.output import write_json

# name: the pairs, and whether the input is their paraphrase column.
DIRECTIONS = {
    "passive2active": ("voice", True),
    "active2passive": ("voice", False),
    "noun2clause": ("clause", True),
    "clause2noun": ("clause", False),
}
FEED_FORWARD = ("ffn", "decoder-ffn")
CLAMPED_NEURONS = "30"


class Studies:
    def __init__(self, args: argparse.Namespace, size: Size, runner: Runner) -> None:
        self.args, self.size, self.runner = args, size, runner
        self.folder, self.texts = args.output, args.output / "texts"
        self.sweeps: list[Path] = []
        self.sites = runner.model.translator.info.shapes.keys()
        source = replace(runner.model.source.absolute(), device=args.device)
        named = {"model": source.model, "checkpoint": source.checkpoint, "device": source.device}
        named |= {"user-dir": source.user_dir, "source-lang": source.source_lang, "target-lang": source.target_lang}
        self.model_keys = {key: value for key, value in named.items() if value}
        self.model_keys |= {"no-fast-path": True} if not source.run.fast_path else {}

    @cached_property
    def model(self) -> Translator:
        """For ranking and fitting, which are done in fp32 whatever --precision the test sentences get."""
        loaded = self.runner.model
        exact = replace(loaded.source, run=replace(loaded.source.run, precision="fp32"))
        return loaded.translator if exact == loaded.source else exact.load()

    def run(self) -> None:
        if not (self.texts / "done").exists():
            write_texts(self.args.data, self.texts, self.size.sample)
            (self.texts / "done").touch()
        self.analyse()
        for name, (pairs, backwards) in DIRECTIONS.items():
            self.manipulate(name, pairs, backwards)
        self.sweep(self.test_set("active-news", "active-news"), "held-out")
        news = self.test_set("news", "news")
        self.erase(news)
        if set(FEED_FORWARD) <= self.sites:
            self.select(news)
        for rule, opposite in RULES.items():
            self.clamp(rule, rule, backwards=False)
            self.clamp(opposite, rule, backwards=True)
        if not (self.folder / "correlations/means.json").exists():
            write_json(self.folder / "correlations/means.json", list(measure_correlations(self.model, self.texts)))
        collect_figures(self.folder)
        write_summary(self.folder, self.sweeps)

    def analyse(self) -> None:
        other = ["--other-model", self.args.other_model] if self.args.other_model else []
        voice, splits = ["--pairs", self.texts / "voice-fit.tsv"], f"--splits={self.size.seeds}"
        self.command("correlations/voice", "correlate", *voice, "--kind=all", splits, *other)
        clause = ["--pairs", self.texts / "clause-fit.tsv", "--kind", "para", "pos", "token"]
        self.command("correlations/clause", "correlate", *clause, *(["model", *other] if other else []))
        for pooling in POOLINGS:
            self.command(f"correlations/pooling-{pooling}", "correlate", *voice, f"--pooling={pooling}")
        for site in (site for site in SITES_IN_A_BLOCK if site in self.sites):
            self.command(f"correlations/site-{site}", "correlate", *voice, f"--site={site}")
        if other:
            self.command("correlations/max", "correlate", *voice, "--kind=max", *other)
        treebank = ["--train", self.texts / "treebank-fit.conllu", "--test", self.texts / "treebank-test.conllu"]
        self.command("probe", "probe", *treebank, "--label=upos", "--quick")

    def manipulate(self, name: str, pairs: str, backwards: bool) -> None:
        folder = self.test_set(name, pairs, backwards)
        self.translate(folder, "wanted.en", "wanted.de")
        self.translate(folder, "input.en", "given.de")
        if not (folder / "edit.pt").exists():
            fit(self.model, self.fitted_pairs(pairs, backwards), method="mean-diff").save(folder / "edit.pt")
        self.sweep(folder, "manipulation", **({} if pairs == "voice" else {"detect": None}))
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

    def erase(self, folder: Path) -> None:
        rankings = {"paracorr": "correlations/voice/para", "maxcorr": "correlations/max", "probe": "probe"}
        for name, place in rankings.items():
            if (self.folder / place).exists():
                zeroing(Ranking.load(self.folder / place / "ranking.json")).save(folder / f"zero-{name}.pt")
        if not (folder / "zero-trace.pt").exists():
            # With no donor, a trace finds the neurons whose zeroing takes most from the lead of the model's own words.
            rows = read_rows(self.texts / "voice-fit.tsv")[: self.size.sample.traced]
            found = trace(self.model, [(sentence, None, human) for sentence, _, human in rows], "layer")
            zeroing(found.ranking).save(folder / "zero-trace.pt")
        self.sweep(folder, "erasure")
        self.sweep(folder, "ablation")

    def select(self, folder: Path) -> None:
        if not all((folder / f"zero-{site}.pt").exists() for site in FEED_FORWARD):
            lines = [row[0] for row in read_rows(self.texts / "voice-fit.tsv")]
            for site, ranking in importance(self.model, lines, FEED_FORWARD).items():
                zeroing(ranking).save(folder / f"zero-{site}.pt")
        self.sweep(folder, "selection")

    def clamp(self, attribute: str, rule: str, backwards: bool) -> None:
        folder, pairs = self.test_set(attribute, rule, backwards), self.fitted_pairs(rule, backwards)
        self.translate(folder, "wanted.en", "wanted.de")
        traced_sites = {"separation": None, "trace": "layer"} | ({"trace-ffn": "ffn"} if "ffn" in self.sites else {})
        for name, site in traced_sites.items():
            if not (file := folder / f"{name}.pt").exists():
                ranking = site and trace(self.model, pairs[: self.size.sample.traced], site).ranking
                fit(self.model, pairs, ranking=ranking, method="clamp", neurons=CLAMPED_NEURONS).save(file)
        self.sweep(folder, "clamping", detect=[attribute])

    def fitted_pairs(self, pairs: str, backwards: bool) -> list[tuple[str, str]]:
        return [(row[backwards], row[not backwards]) for row in read_rows(self.texts / f"{pairs}-fit.tsv")]

    def test_set(self, name: str, pairs: str, backwards: bool = False) -> Path:
        folder = self.folder / name
        *forms, human = zip(*read_rows(self.texts / f"{pairs}-test.tsv"), strict=True)
        for file, lines in (("input.en", forms[backwards]), ("wanted.en", forms[not backwards]), ("human.de", human)):
            if any(lines):
                write_lines(folder / file, lines)
        return folder

    def translate(self, folder: Path, text: str, output: str) -> None:
        """The paper's Google references were never published; the model's own translation stands for each form."""
        if not (folder / output).exists():
            work = Work(self.runner.model.translator.plan, Search(self.size.beam))
            run_corpus(self.runner, work, Corpus(str(folder / text)), str(folder / output))

    def command(self, output: str, *words: object) -> None:
        if not (self.folder / output / "done").exists():
            notify(output)
            flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in self.model_keys.items()]
            neuron_steer([*map(str, words), *flags, "--output", str(self.folder / output)])
            (self.folder / output / "done").touch()

    def sweep(self, folder: Path, name: str, **keys: Any) -> None:
        """Its config is written beside its files, and runs alone too."""
        config = self.size.config(name, folder)
        config |= self.model_keys | {"precision": self.runner.model.source.run.precision, "beam": self.size.beam}
        text = yaml.safe_dump(config | {"lang": "de", "title": f"{folder.name}: {name}"} | keys, sort_keys=False)
        self.sweeps.append(folder / name)
        tests = folder / name / "tests.json"
        if tests.exists() and json.loads(tests.read_bytes())["config"] == text:
            return
        write_lines(folder / f"{name}.yaml", text.splitlines())
        sweep = Sweep(SweepConfig.load(folder / f"{name}.yaml"), folder / name, self.folder / "translations")
        result = sweep.on(self.runner)
        notify(f"{folder.name}/{name}: {result.translated} of {result.distinct} distinct edits translated")
        draw_together(folder / name / "figures" / "together", name, result.settings)
        write_json(tests, {"config": text, "tests": list(run_tests(name, result.settings))})
