import json
import shutil
import statistics

import pytest
import sacrebleu
import torch

from fairseq_neuron_steer.files.output import claimed
from tests.commands import neuron_steer
from tests.experiments.files import HEAD, read_rows, run_sweep, write_lines

pytestmark = pytest.mark.usefixtures("no_figures")

GRID = """references: {active: active.de, passive: passive.de}
grid:
  steer-vector: [p2a.pt]
  steer-strength: 2
  steer-topk: [0%, 50%, 100%]
  steer-order: [top, bottom]
"""


def translation(folder, row):
    return (folder / "out" / row["translation"]).read_text("utf-8").splitlines()


def test_each_row_is_what_translate_and_sacrebleu_give_and_equal_edits_are_translated_once(folder, lines_run):
    assert "4 translated" in run_sweep(folder, HEAD + GRID).lines[0]
    assert lines_run.count == 4 * 24  # the baseline, half from the top, half from the bottom, and all
    rows = read_rows(folder / "out/results.csv")
    assert [row["point"] for row in rows] == ["baseline", *"123456"]
    assert len({tuple(translation(folder, row)) for row in rows}) == 4
    for row in rows:
        flags = [f"--{flag}={row[flag]}" for flag in row if flag.startswith("steer-") and row[flag]]
        flags = [flag.replace("p2a.pt", str(folder / "p2a.pt")) for flag in flags]
        alone = neuron_steer(
            "translate", "--model", folder / "model", "--input", folder / "passive.en", "--beam=1", *flags
        )
        assert translation(folder, row) == alone.lines
        for name in ("active", "passive"):
            reference = [(folder / f"{name}.de").read_text("utf-8").splitlines()]
            for metric, truth in (("bleu", sacrebleu.corpus_bleu), ("chrf", sacrebleu.corpus_chrf)):
                assert float(row[f"{metric}_{name}"]) == pytest.approx(truth(alone.lines, reference).score, abs=1e-5)


def test_a_text_too_short_for_intervals_still_has_its_p_values(folder):
    for name in ("passive.en", "active.de", "passive.de"):
        write_lines(folder / name, (folder / name).read_text("utf-8").splitlines()[:3])
    run_sweep(folder, HEAD + GRID)
    row = read_rows(folder / "out/results.csv")[-1]
    # Three lines can change sides in only eight ways.
    assert row["bleu_active:low"] == "" and float(row["bleu_active:p_uncorrected"]) > 0.2


def test_seeds_give_a_mean_and_a_standard_deviation(folder):
    run_sweep(folder, HEAD + GRID.replace("[top, bottom]", "random\n  steer-seed: 0-3").replace("0%, 50%, 100%", "50%"))
    scores = [float(row["bleu_passive"]) for row in read_rows(folder / "out/results.csv")[1:]]
    _, setting = read_rows(folder / "out/summary.csv")
    assert setting["runs"] == "4" and len(set(scores)) > 1
    assert float(setting["bleu_passive:mean"]) == pytest.approx(statistics.mean(scores), abs=1e-4)
    assert float(setting["bleu_passive:sd"]) == pytest.approx(statistics.stdev(scores), abs=1e-4)


def test_an_interrupted_sweep_says_what_is_pending_and_goes_on_from_there(folder, lines_run):
    lines_run.allowed = 2 * 24
    assert "stopped by SIGINT" in run_sweep(folder, HEAD + GRID).error
    partial = read_rows(folder / "out/results.csv")
    assert partial[0]["status"] == "done"
    assert (partial[-1]["status"], partial[-1]["bleu_active"]) == ("pending", "")
    assert not (folder / "out/report.html").exists()
    lines_run.allowed = None
    assert "2 translated, 2 kept" in run_sweep(folder, HEAD + GRID).lines[0]
    assert lines_run.count == 4 * 24
    run_sweep(folder, HEAD + GRID, output="whole")
    assert read_rows(folder / "out/results.csv") == read_rows(folder / "whole/results.csv")


def test_an_interrupted_second_sweep_leaves_the_finished_one_as_it_was(folder, lines_run):
    run_sweep(folder, HEAD + GRID)
    before = {name: (folder / "out" / name).read_bytes() for name in ("results.csv", "report.html", "summary.csv")}
    lines_run.allowed = lines_run.count + 24
    assert run_sweep(folder, HEAD + GRID.replace("strength: 2", "strength: 3")).status
    assert before == {name: (folder / "out" / name).read_bytes() for name in before}
    assert read_rows(folder / "out/results.partial.csv")[-1]["status"] == "pending"
    lines_run.allowed = None
    run_sweep(folder, HEAD + GRID.replace("strength: 2", "strength: 3"))
    assert read_rows(folder / "out/results.csv")[-1]["steer-strength"] == "3"
    assert not (folder / "out/results.partial.csv").exists()


def change_decoder(folder):
    """The encoder's fingerprint cannot see this change."""
    state = torch.load(folder / "model/model.pt", weights_only=True)
    state["model"]["decoder.layers.1.fc2.weight"] *= -1
    torch.save(state, folder / "model/model.pt")


@pytest.mark.parametrize(
    ("change", "translated"),
    [
        (change_decoder, 2),
        (lambda folder: write_lines(folder / "passive.en", ["The dog saw the king ."] * 24), 2),
        (lambda folder: torch.save(torch.ones(2, 32), folder / "p2a.pt"), 1),
        (lambda folder: write_lines(folder / "words.txt", ["0"] * 24), 1),
        (lambda folder: shutil.copy(folder / "passive.de", folder / "active.de"), 0),
    ],
    ids=["model", "input", "vector", "words", "reference"],
)
def test_a_changed_file_is_never_served_from_stale_results(folder, change, translated):
    write_lines(folder / "words.txt", ["1-5"] * 24)
    config = HEAD + "references: active.de\ngrid: {steer-vector: p2a.pt, steer-strength: 3, steer-words: words.txt}"
    run_sweep(folder, config)
    stale = read_rows(folder / "out/results.csv")
    change(folder)
    assert f": {translated} translated" in run_sweep(folder, config).lines[0]
    run_sweep(folder, config, output="fresh")
    assert read_rows(folder / "out/results.csv") == read_rows(folder / "fresh/results.csv")
    assert read_rows(folder / "out/results.csv") != stale


def test_word_numbers_with_no_edit_are_the_baseline(folder):
    write_lines(folder / "words.txt", ["1"] * 24)
    config = HEAD + "grid: {steer-vector: p2a.pt, steer-strength: 0, steer-words: words.txt}"
    assert "1 distinct" in run_sweep(folder, config).lines[0]


def test_a_damaged_translation_is_made_again_and_a_cache_is_shared(folder):
    run_sweep(folder, HEAD + GRID)
    rows = read_rows(folder / "out/results.csv")
    write_lines(folder / "out" / rows[-1]["translation"], ["edited"] * 24)
    assert "1 translated" in run_sweep(folder, HEAD + GRID, "--cache", folder / "cache").lines[0]
    assert "0 translated" in run_sweep(folder, HEAD + GRID, "--cache", folder / "cache", output="other").lines[0]
    assert read_rows(folder / "other/results.csv") == rows
    assert (folder / "other" / rows[-1]["translation"]).exists()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (GRID + "  steer-layers: [0, 7]\n", "--steer-layers: there is no layer 7"),
        ("grid: {ablate-neurons: [0:1, 0:99]}", "grid (ablate-neurons: 0:99): --ablate-neurons: there is no unit 99"),
        (GRID.replace("passive.de", "pairs.tsv"), "references: passive: "),
        (GRID + "detect: passive\nlang: ro\n", "detect"),
    ],
)
def test_a_bad_last_point_is_refused_before_any_work(folder, lines_run, config, message):
    assert message in run_sweep(folder, HEAD + config).error
    assert lines_run.count == 0 and not (folder / "out").exists()


def test_a_second_run_on_one_output_and_an_input_among_the_outputs_are_refused(folder, lines_run):
    with claimed(folder / "out/translations"):
        assert "another run is writing" in run_sweep(folder, HEAD + GRID).error
    shutil.copy(folder / "passive.en", folder / "out/results.csv")
    assert "both an output" in run_sweep(folder, HEAD.replace("passive.en", "out/results.csv") + GRID).error
    assert lines_run.count == 0


def test_blank_and_overlong_lines_keep_their_places(folder):
    write_lines(folder / "passive.en", ["The dog saw the king .", "", "dog " * 200, "The king saw the dog ."])
    grid = "grid: {ablate-neurons: ['*:*', 0:0]}\n"
    assert "passive.en, line 3" in run_sweep(folder, HEAD + grid).error
    run_sweep(folder, HEAD + grid + "skip-overlong: yes")
    baseline = read_rows(folder / "out/results.csv")[0]
    assert translation(folder, baseline) == ["Der Hund sah den König .", "", "", "Der König sah den Hund ."]
    assert json.loads((folder / "out/run.json").read_text())["settings"]["lines"] == 4


def test_lines_that_reach_the_length_limit_are_counted(folder, monkeypatch):
    monkeypatch.setattr("fairseq_neuron_steer.translator.LENGTH_LIMIT", {"max_len_a": 0})
    outcome = run_sweep(folder, HEAD + "max-len-b: 3\ngrid: {ablate-neurons: 0:0}")
    assert read_rows(folder / "out/results.csv")[0]["cut_off"] == "24"
    assert len(outcome.err.splitlines()) == 1 and "max-len-b" in outcome.err


def test_an_inline_sweeps_baseline_translates_the_text_without_its_settings(folder):
    lines = (folder / "passive.en").read_text().splitlines()
    plain = neuron_steer("translate", "--model", folder / "model", "--input", folder / "passive.en", "--beam=1").lines
    write_lines(folder / "passive.en", [f"p2a=0\t{line}" for line in lines])
    run_sweep(folder, HEAD + "source-lang: EN\ngrid: {steer-vector: p2a.pt, steer-inline: yes}")
    assert [translation(folder, row) for row in read_rows(folder / "out/results.csv")] == [plain, plain]


@pytest.mark.parametrize("speed", ["", "no-fast-path: yes\n"])
def test_a_point_that_overflows_is_named_and_marked_and_the_others_go_on(folder, speed):
    outcome = run_sweep(folder, HEAD + speed + "grid: {steer-vector: p2a.pt, steer-alpha: [1, 3e38, 2]}")
    assert outcome.status == 0 and "steer-alpha: 3e38" in outcome.err
    assert [row["status"] for row in read_rows(folder / "out/results.csv")] == ["done", "done", "overflow", "done"]


@pytest.mark.parametrize(
    ("name", "other"),
    [("model.code_digests", lambda folder: {"engine.py": "changed"}), ("identity.installed_versions", lambda *_: {})],
)
def test_results_of_other_code_or_libraries_are_not_reused(folder, monkeypatch, name, other):
    config = HEAD + "grid: {steer-vector: p2a.pt}"
    run_sweep(folder, config)
    (folder / "out/translations/.a.txt.0123abcd.partial").touch()
    monkeypatch.setattr(f"fairseq_neuron_steer.experiments.{name}", other)
    assert "2 translated" in run_sweep(folder, config).lines[0]
    assert not list(folder.rglob(".*.partial"))


def test_a_sweep_patches_from_each_file_of_donors_in_the_encoder_and_the_decoder(folder):
    lines = (folder / "passive.en").read_text().splitlines()
    write_lines(folder / "reversed.en", lines[::-1])
    grid = "grid:\n  patch-from: [passive.en, reversed.en]\n  patch-neurons: ['0:*', 'decoder-layer/1:*']\n"
    assert "5 translated" in run_sweep(folder, HEAD + grid).lines[0]
    plain, *patched = (translation(folder, row) for row in read_rows(folder / "out/results.csv"))
    assert patched == [plain, plain, plain[::-1], plain[::-1]] and plain != plain[::-1]
