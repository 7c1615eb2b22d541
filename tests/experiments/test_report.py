import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_neuron_steer.edits.steering import Steering
from fairseq_neuron_steer.language.pipelines import has_pipeline
from fairseq_neuron_steer.reports.changes import mark_changes
from tests.experiments.files import HEAD, read_rows, run_sweep, write_lines
from tests.reports.browser import chromium, watched_page

MARKUP = "<b id=injected>$x^$</b>"


@pytest.fixture(scope="module")
def output(prepared, tmp_path_factory):
    if not has_pipeline("de"):
        pytest.skip("the German spaCy pipeline is not installed")
    folder = shutil.copytree(prepared, tmp_path_factory.mktemp("report") / "work")
    shutil.copy(folder / "p2a.pt", folder / "=1+1.pt")
    lines = (folder / "passive.en").read_text().splitlines()
    write_lines(folder / "passive.en", [f"{lines[0]} {MARKUP}", *lines[1:]])
    config = f"""title: '{MARKUP}'
references: {{'{MARKUP}': active.de}}
detect: passive
grid:
  steer-vector: =1+1.pt
  steer-strength: 2
  steer-topk: [0%, 50%, 100%]
  steer-order: [top, random]
  steer-seed: 0-2
"""
    assert run_sweep(folder, HEAD + config).status == 0
    return folder / "out"


def test_the_rate_is_the_share_of_passives_and_its_fall_is_significant(output):
    baseline, *_, steered = read_rows(output / "results.csv")
    for row in (baseline, steered):
        lines = (output / row["translation"]).read_text("utf-8").splitlines()
        is_passive = [" wurde " in line and " ge" in line.replace("gestern", "") for line in lines]
        assert float(row["passive"]) == pytest.approx(sum(is_passive) / len(lines), abs=0.05)
    assert float(baseline["passive"]) > 0.9 > 0.2 > float(steered["passive"])
    assert float(steered["passive:p"]) < 0.01 and float(baseline["passive:p"]) == 1


def test_p_is_corrected_for_the_five_distinct_edits(output):
    rows = {row["translation"]: row for row in read_rows(output / "results.csv")}
    for score in ("passive", f"bleu_{MARKUP}", f"chrf_{MARKUP}"):
        found = sorted((float(row[f"{score}:p_uncorrected"]), float(row[f"{score}:p"])) for row in rows.values())
        assert len(found) == 6 and found[0][1] == pytest.approx(5 * found[0][0], abs=1e-5)


def test_a_file_name_is_no_formula_in_the_tables_and_figures_are_saved_in_both_formats(output):
    for table in ("results.csv", "summary.csv"):
        assert read_rows(output / table)[1]["steer-vector"] == "'=1+1.pt"
    for stem in ("sweep-curves-1", "sweep-tradeoff-1"):
        assert (output / f"figures/{stem}.pdf").read_bytes().startswith(b"%PDF")
        assert (output / f"figures/{stem}.png").read_bytes().startswith(b"\x89PNG")


@pytest.fixture(scope="module")
def page(output, tmp_path_factory):
    """The report, away from every other file."""
    alone = Path(shutil.copy(output / "report.html", tmp_path_factory.mktemp("alone"))).as_uri()
    with chromium(offline=True) as browser, watched_page(browser, alone) as page:
        page.goto(alone)
        yield page


def test_the_page_needs_no_other_file_and_shows_text_as_text(page):
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert page.locator("#injected").count() == 0 and page.inner_text("h1") == MARKUP
    assert page.locator("#settings .significant").count()
    assert page.locator("del").count() and page.locator("ins").count()
    assert "steer-seed: 0-2" in page.inner_text("body") and "tok:13a" in page.inner_text("body")


def test_the_page_counts_its_settings_and_explains_its_columns_and_examples(page):
    names = page.locator("#settings tbody td:first-child").all_inner_texts()
    assert "6 numbered settings" in page.inner_text("#size")
    assert [name.split(".")[0] for name in names] == ["baseline", *"123456"]
    assert page.locator("#columns dt").all_inner_texts() == page.locator("#settings th").all_inner_texts()
    assert page.locator(".examples dl").first.locator("dt").all_inner_texts() == ["source", "no edit", "edited"]


def test_only_the_changed_words_are_marked():
    before, after = mark_changes("Das Haus wurde verkauft.", "Das Haus wird heute verkauft.")
    assert [[text for text, is_changed in line if is_changed] for line in (before, after)] == [
        ["wurde"],
        ["wird heute"],
    ]


@given(st.text(), st.text())
def test_marking_loses_no_text(before, after):
    for line, stretches in zip((before, after), mark_changes(before, after), strict=True):
        assert "".join(text for text, _ in stretches) == line.rstrip()


def test_the_page_says_how_many_neurons_a_share_is(page, output):
    layers, width = Steering.load(output.parent / "p2a.pt").shape
    counts = [int(text.split()[0]) for text in page.locator("#settings td:nth-child(2)").all_inner_texts()]
    assert counts == [0, 0, 0, *[layers * width // 2] * 2, *[layers * width] * 2]
    assert [float(row["neurons"]) for row in read_rows(output / "summary.csv")] == counts


def test_the_page_tests_top_against_random_and_any_other_pair(page, output):
    def shown():
        (row,) = page.locator("#comparisons tbody tr:visible").all()
        return row.get_attribute("data-pair"), row.locator("td").nth(3).inner_text().splitlines()

    bleu = [float(row[f"bleu_{MARKUP}:mean"]) for row in read_rows(output / "summary.csv")]
    pair, (difference, *_) = shown()
    assert pair == "3 4" and float(difference) == pytest.approx(bleu[3] - bleu[4], abs=0.051)
    page.locator("select").first.select_option("5")
    page.locator("select").last.select_option("0")
    pair, (*_, p_value) = shown()
    uncorrected = float(read_rows(output / "results.csv")[-1][f"bleu_{MARKUP}:p_uncorrected"])
    assert pair == "5 0" and 2 * uncorrected < float(p_value.removeprefix("p = ")) < 0.05
