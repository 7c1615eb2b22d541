import shutil

import pytest

from tests import toy as grammar
from tests.experiments.files import write_lines


@pytest.fixture(scope="session")
def prepared(toy, tmp_path_factory):
    """Passive sentences, both German forms, and a mean difference towards the active, for the toy model."""
    from tests.commands import neuron_steer

    folder, rows = tmp_path_factory.mktemp("prepared"), grammar.examples(24, seed=3)
    shutil.copytree(toy("post"), folder / "model")
    for column, name in (("passive", "passive.en"), ("active_de", "active.de"), ("passive_de", "passive.de")):
        write_lines(folder / name, [row[column] for row in rows])
    write_lines(folder / "pairs.tsv", ["a\tp", *(f"{row['active']}\t{row['passive']}" for row in grammar.examples(80))])
    fitting = ["--pairs", folder / "pairs.tsv", "--from=p", "--to=a", "--method=mean-diff"]
    fitted = neuron_steer("fit", "--model", folder / "model", *fitting, "--output", folder / "p2a.pt")
    assert fitted.status == 0, fitted.err
    return folder


@pytest.fixture
def folder(prepared, tmp_path):
    """A copy of `prepared` to write in."""
    return shutil.copytree(prepared, tmp_path / "work")


@pytest.fixture
def lines_run(monkeypatch):
    """Counts the lines that this process finishes, and interrupts the one after `lines_run.allowed`."""
    from fairseq_neuron_steer import Translator

    class Counter:
        count, allowed = 0, None

    counter, run = Counter(), Translator.run

    def counted(model, requests):
        for result in run(model, requests):
            if counter.count == counter.allowed:
                raise KeyboardInterrupt
            counter.count += 1
            yield result

    monkeypatch.setattr(Translator, "run", counted)
    return counter


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a toy sweep's time."""
    from fairseq_neuron_steer.reports import sweep_report

    def leave_empty(stem, *_):
        stem.parent.mkdir(exist_ok=True)
        stem.with_suffix(".png").touch()

    monkeypatch.setattr(sweep_report, "draw_curves", leave_empty)
    monkeypatch.setattr(sweep_report, "draw_tradeoff", leave_empty)
