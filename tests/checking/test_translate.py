"""Checked translation on t5-small, through the Python API and the command."""

import json
from dataclasses import replace

import numpy as np
import pytest

from fairseq_neuron_steer import Activations, Steering, UserError
from fairseq_neuron_steer.language.languages import languages
from tests.commands import neuron_steer

ASK = "Can you open the window?"
# No hypothesis of a wide beam says "du" here unasked.
APPEAL = "You may appeal against this decision."
TWO = "The pilot laughed. The teacher thanked the singer."


@pytest.fixture
def command(t5, monkeypatch):
    monkeypatch.setattr("fairseq_neuron_steer.experiments.model.ModelSource.load", lambda _: t5)
    return lambda *flags, stdin="": neuron_steer(
        "translate", "--model=google-t5/t5-small", "--beam=1", *flags, stdin=stdin
    )


@pytest.fixture
def useless():
    """It names one attribute, and gives the opposite."""
    return replace(Steering.load("formal"), notes={"attribute": "informal"})


def verdicts(model, lines, **options):
    return [(result.status, result.text) for result in model.results(lines, beam=1, **options)]


def test_every_sentence_of_a_line_is_translated_as_it_is_alone(t5):
    sentences = [f"We counted {number} birds." for number in range(31, 43)]
    assert t5.translate(" ".join(sentences), beam=1) == " ".join(t5.translate(sentences, beam=1, raw=True))


def test_a_sentence_that_opens_in_lower_case_gets_no_comma_before_it(t5):
    line = "that the shop is closed"
    (raw,) = t5.translate([line], beam=1, raw=True)
    assert raw.startswith(", ") and t5.translate([line], beam=1)[0][0].isalpha()


def test_a_line_past_the_models_limit_is_taken_if_its_sentences_are_not(t5):
    assert t5.translate("The bell rang loudly. " * 120, beam=1).count("Glocke") == 120
    with pytest.raises(UserError, match=r"line 2: .* over the model's limit"):
        t5.translate(["Yes.", "very " * 700], beam=1)


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("Welcome, {{user}}! You have %(n)d new photos.", ["{{user}}", "%(n)d"]),
        ('Read our <a href="/t">terms</a> at https://example.org/t?x=1.', ['<a href="/t">', "</a>", "/t?x=1"]),
        ("Łukasz sent a letter to 大阪 🎉", ["Łukasz", "大阪", "🎉"]),
        ("The doctors live in Austria.", ["Ärzte", "Österreich"]),
        ("{count}", ["{count}"]),
    ],
)
def test_what_the_model_cannot_spell_comes_through(t5, line, kept):
    ((status, text),) = verdicts(t5, [line])
    assert status == "ok" and all(text.count(each) == 1 for each in kept) and "<unk>" not in text
    assert "<unk>" in t5.translate(line, beam=1, raw=True)


def test_columns_stay_apart_and_capitals_are_translated(t5):
    assert t5.translate("Price\t\tYOUR ACCOUNT {id} IS NEW.", beam=1) == "Preis\t\tIHR KONTO {id} IST NEU."


def test_text_in_another_script_is_not_passed_off_as_translated(t5):
    assert verdicts(t5, ["Сегодня очень хорошая погода."])[0][0] == "failed"


def test_a_recited_review_is_not_taken_for_a_translation(t5):
    line = "The bed was uncomfortable and the shower was broken."
    assert "Dusche" not in t5.translate(line, raw=True) and "Dusche" in t5.translate(line)


def test_a_review_keeps_its_first_clause_or_fails(t5):
    lines = {
        "The price was fair and the rooms were clean.": "Preis",
        "Parking was free and the staff were helpful.": "Park",
    }
    for word, (status, text) in zip(lines.values(), verdicts(t5, list(lines)), strict=True):
        assert (status == "ok") == (word in text)


def test_each_status(t5, useless):
    plain = t5.translate([APPEAL, "It is cold."], beam=1)
    (done, text), left = verdicts(t5.steered("informal"), [ASK, "It is cold."])
    assert done == "ok" and text.startswith("Kannst du") and left == ("unchanged", plain[1])
    (failed,) = t5.steered(useless).results([f"It is cold. {APPEAL}"], beam=1)
    assert (failed.status, failed.text) == ("failed", f"{plain[1]} {plain[0]}")
    assert failed.reasons == ["sentence 2: attribute: it is not informal when edited"]


@pytest.mark.parametrize("settings", [{"strength": 3}, {"topk": "5%"}, {"layers": "0"}, {"ablate": "0:1"}])
def test_an_experiment_is_never_second_guessed(t5, settings):
    model, lines = t5.steered("informal", **settings), ["Can you help me?", "The council met on Monday."]
    assert verdicts(model, lines) == [("unchecked", text) for text in model.translate(lines, beam=1, raw=True)]


def test_without_a_pipeline_the_other_checks_still_run(t5, monkeypatch):
    monkeypatch.setitem(languages(), "de", replace(languages()["de"], pipeline="de_absent_md"))
    line = "The bill was not accepted by the bank."
    (result,) = t5.steered("passive2active").results([line], beam=1)
    assert (
        result.status == "unchecked" and "spacy download de_absent_md" in result.reasons[0] and "nicht" in result.text
    )


def test_contradictions_are_refused(t5):
    with pytest.raises(UserError, match="formal and informal contradict"):
        t5.steered("formal", "informal").translate(ASK)
    assert t5.steered("formal", "informal").translate(ASK, beam=1, raw=True)


def test_words_are_numbered_along_the_line_or_named(t5):
    lines = [f"{settings}\t{TWO}" for settings in ("feminine=1@7", "feminine=1@singer,masculine=1@pilot")]
    for status, text in verdicts(t5.steered("feminine", "masculine", inline=True), lines):
        assert status == "ok" and "Sängerin" in text and "Lehrerin" not in text and "Pilotin" not in text


def test_a_dump_goes_by_the_line_and_holds_the_attempt_that_was_returned(t5, command, tmp_path):
    line = f'{ASK} The <a href="x">river</a> is cold.'
    assert command("--steer-vector=informal", f"--dump-activations={tmp_path}/a.hdf5", stdin=f"{line}\n\n").status == 0
    edited, plain = next(t5.steered("informal").activations([ASK])), next(t5.activations(["The [1]river[2] is cold."]))
    with Activations.open(tmp_path / "a.hdf5") as run:
        assert len(run) == 2 and run.words(0) == line.split()
        np.testing.assert_allclose(
            run[0], np.concatenate([edited, plain[:, [0, 1, 1, 2, 3]]], axis=1), atol=0.05, rtol=1e-3
        )


def test_the_decoder_is_recorded_on_the_text_that_was_returned(t5, command, tmp_path):
    source, model = "Would you like to join us for dinner?", t5.steered("informal")
    flags = ["--steer-vector=informal", f"--dump-activations={tmp_path}/a.hdf5", "--dump-sites=decoder-layer"]
    (text,) = command(*flags, stdin=f"It is cold. {source}").lines
    returned = text.partition(". ")[2]
    assert returned != model.translate(source, beam=1, raw=True)
    forced = next(model.activations([source], "decoder-layer", targets=[returned]))
    with Activations.open(tmp_path / "a.hdf5") as run:
        assert run.words(0) == text.split()
        np.testing.assert_allclose(run[0][:, -len(returned.split()) :], forced, atol=0.5, rtol=1e-2)


def test_the_command_reports_counts_and_fails_only_when_strict(command, useless, tmp_path):
    useless.save(tmp_path / "useless.pt")
    flags, text = [f"--steer-vector={tmp_path}/useless.pt", f"--report={tmp_path}/report"], f"It is cold.\n\n{APPEAL}\n"
    lenient, strict = command(*flags, stdin=text), command(*flags, "--strict", stdin=text)
    assert (lenient.status, strict.status) == (0, 1) and strict.out == lenient.out
    assert strict.err == "neuron-steer: 3 lines: 2 unchanged, 1 failed (line 3)\n"
    rows = [json.loads(row) for row in (tmp_path / "report").read_text("utf-8").splitlines()]
    assert [row["text"] for row in rows] == lenient.lines
    assert rows[2] == {
        "line": 3,
        "text": lenient.lines[2],
        "status": "failed",
        "reasons": ["attribute: it is not informal when edited"],
    }
    assert "--raw checks nothing" in command("--raw", "--strict", stdin=text).error
