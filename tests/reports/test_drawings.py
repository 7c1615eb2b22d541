"""The report of a trace in Chromium, values that draw themselves, and the example notebook."""

import json

import numpy as np
import pytest

import fairseq_neuron_steer
from fairseq_neuron_steer import Ranking
from fairseq_neuron_steer.records.recording import Recording
from tests.analysis import circuit
from tests.commands import neuron_steer
from tests.reports.browser import chromium, fits_the_window, watched_page
from tests.support import ROOT

MARKUP = "<img/src=x/onerror=window.hit=1>{{7*7}}"


@pytest.fixture(scope="module")
def browser():
    with chromium(offline=True, viewport={"width": 380, "height": 700}) as context:
        yield context


def test_the_report_shows_the_results_and_keeps_markup_as_text(browser, toy, tmp_path):
    rows = [f"{source} {MARKUP}\t{donor} {MARKUP}" for source, donor in circuit.PAIRS]
    (tmp_path / "pairs.tsv").write_text("\n".join(["<b>\tafter", *rows]))
    flags = ["--model", circuit.plant(toy("pre"), tmp_path / "model"), "--pairs", tmp_path / "pairs.tsv"]
    assert neuron_steer("trace", *flags, "--from=<b>", "--to=after", "--output", tmp_path / "out").status == 0
    results = json.loads((tmp_path / "out" / "results.json").read_text())
    with watched_page(browser, tmp_path.as_uri()) as page:
        page.goto((tmp_path / "out" / "report.html").as_uri())
        assert page.inner_text("h1").startswith("Trace: <b> to after") and fits_the_window(page)
        assert page.locator(".curves tr").nth(1).inner_text().split()[:5] == ["1", "100%", "(100%)", "0%", "(0%)"]
        assert page.locator(".map").first.locator("th[scope=col]").all_inner_texts()[-1] == MARKUP
        cells = list(map(float, page.locator(".map").first.locator("td").all_inner_texts()))
        np.testing.assert_allclose(cells, np.ravel(results["maps"][0]["values"]), atol=0.0051)
        page.click("summary")
        assert "Hund" in page.inner_text("details") and page.locator("img").count() == 0


def test_a_ranking_and_a_sentence_draw_themselves(browser):
    values = np.array([[[0.0, 2.0]], [[0.0, -4.0]]])
    sentence = Recording(["Hello", MARKUP], [{"ffn": values}]).neuron("ffn/0:1")
    ranking = Ranking.from_scores([[0.5, 3.0], [2.0, 0.0]], "heads", method=MARKUP)
    with watched_page(browser, "about:") as page:
        page.set_content(sentence._repr_html_() + ranking._repr_html_())
        assert page.locator(".word").all_inner_texts() == ["Hello", MARKUP] and page.locator("img").count() == 0
        colours = page.locator(".word").evaluate_all("words => words.map(w => getComputedStyle(w).backgroundColor)")
        assert colours == ["rgba(240, 131, 58, 0.5)", "rgb(86, 164, 224)"]
        assert page.locator("th").all_inner_texts()[:2] == ["heads/0:1", "heads/1:0"]


def test_the_explorer_shows_a_decoders_dump_on_the_translations_words(browser, toy, tmp_path):
    flags = ["--model", circuit.plant(toy("pre"), tmp_path / "model"), "--sites=ffn,cross-heads"]
    assert neuron_steer("record", *flags, "--output", tmp_path / "run.hdf5", stdin=circuit.PAIRS[0][1]).status == 0
    flags = [tmp_path / "run.hdf5", "--site=cross-heads", "--output", tmp_path / "page.html"]
    assert neuron_steer("explore", *flags).status == 0
    with watched_page(browser, tmp_path.as_uri()) as page:
        page.goto((tmp_path / "page.html").as_uri())
        assert set(page.locator(".word").all_inner_texts()) == {"Hund"}


def test_dir_lists_the_exports():
    assert {"Translator", "trace", "patch_map"} <= set(dir(fairseq_neuron_steer))
    assert all(getattr(fairseq_neuron_steer, name) for name in dir(fairseq_neuron_steer))


def test_the_notebook_runs_and_flips_the_doctor():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbclient.NotebookClient(nbformat.read(ROOT / "docs" / "doctor.ipynb", 4), timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout").splitlines()
    assert "Der Arzt" in printed[0] and "Die <unk>rztin" in printed[-1]
    assert sum("text/html" in output.get("data", {}) for output in outputs) == 5
