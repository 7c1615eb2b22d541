"""The pages in Chromium, on t5-small and its ready edits."""

import pytest

from fairseq_neuron_steer.engine.core import Engine
from fairseq_neuron_steer.experiments.model import ModelSource
from fairseq_neuron_steer.language.pipelines import has_pipeline
from fairseq_neuron_steer.serving.loading import Served
from tests.commands import neuron_steer
from tests.reports.browser import chromium, copied, fits_the_window, press, tab_to, watched_page
from tests.reports.test_explorer import MARKUP
from tests.serving.client import serving
from tests.serving.test_api import LINES, as_the_shell_reads

QUESTION, PAIR = "Can you help me?", "The teacher met the doctor."


@pytest.fixture(scope="module")
def browser():
    with chromium() as context:
        yield context


@pytest.fixture(scope="module")
def real():
    if not has_pipeline("de") or not has_pipeline("en"):
        pytest.skip("the spaCy pipelines are not installed")
    with serving(Served(ModelSource("google-t5/t5-small", device="cpu")).load()) as client:
        yield client


@pytest.fixture
def page(browser, real):
    with watched_page(browser, real.url) as page:
        yield page


@pytest.fixture
def toy_page(browser, client):
    with watched_page(browser, client.url) as page:
        yield page


def settled(page):
    page.wait_for_function("() => !document.querySelector('[aria-busy=true]') && document.querySelector('[aria-busy]')")
    return page


def rows(page):
    return [row.locator("td").all_inner_texts() for row in settled(page).locator("#translations tbody tr").all()]


def test_the_api_answers_as_the_design_says(real):
    answer = real.get("/translate", text=[QUESTION, "It is raining."], edits={"informal": 1})
    assert answer["results"][0] == {"text": "Kannst du mir helfen?", "status": "ok", "reasons": []}
    assert answer["results"][1]["status"] == "unchanged"


def test_a_lone_request_is_edited_beside_its_plain_translation_and_answered_as_in_a_file(real, t5, monkeypatch):
    lines = [f"{QUESTION} It is raining.", PAIR, "You were seen by the teacher."]
    aims = [[], [4], []]
    expected = list(t5.steered("informal").steered("feminine", words=aims).results(lines))
    run, batches = Engine.run, []
    monkeypatch.setattr(
        Engine, "run", lambda self, requests: (batches.append(own := list(requests)), run(self, own))[1]
    )
    real.get("/translate", text=QUESTION, edits={"informal": 1})
    assert [len(batch) for batch in batches if batch] == [2]
    for line, words, result in zip(lines, aims, expected, strict=True):
        (answer,) = real.get("/translate", text=line, edits={"informal": 1, "feminine": {"words": [words]}})["results"]
        assert answer == {"text": result.text, "status": result.status, "reasons": result.reasons}


def test_typing_shows_each_sentence_twice_with_its_changes_and_verdict(page, real):
    page.goto(f"{real.url}#text=It+is+raining.")
    page.check("[name=informal]")
    page.focus("#text")
    page.keyboard.press("End")
    page.keyboard.type(f" {QUESTION}")
    rain, question = rows(page)
    assert rain[0] == rain[1] and rain[2] == "unchanged"
    assert question == ["Können Sie mir helfen?", "Kannst du mir helfen?", "ok"]
    assert [page.locator(tag).all_inner_texts() for tag in ("del", "ins")] == [["Können Sie"], ["Kannst du"]]
    page.get_by_label("Strength of informal").fill("0.1")
    assert rows(page)[1][:2] == ["Können Sie mir helfen?"] * 2 and rows(page)[1][2].startswith("unchecked")
    page.check("[name=formal]")
    assert "contradict" in settled(page).inner_text("#compare") and not page.is_visible("#translations")


def test_the_keyboard_aims_an_edit_in_a_narrow_window_and_the_aim_follows_its_word(page, real):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{real.url}#text={PAIR}")
    tab_to(settled(page), "[name=feminine]")
    press(page, " ")
    tab_to(settled(page), "#source .word")
    press(page, "End", "Enter")
    assert "Lehrerin" not in rows(page)[0][1] and rows(page)[0][1].endswith(("Ärztin.", "Medizinerin.", "Doktorin."))
    assert page.evaluate("document.activeElement.textContent") == "doctor."
    page.fill("#text", f"Yesterday\n{PAIR}")
    assert settled(page).locator("#source [aria-pressed=true]").all_inner_texts() == ["doctor."]
    page.fill("#text", "Yesterday\nThe teacher")
    assert settled(page).locator("#source [aria-pressed=true]").count() == 0
    tab_to(page, "#copy-python")
    assert fits_the_window(page) and 0 <= page.locator("#translations").bounding_box()["y"] < 200


def test_a_word_leads_to_a_neuron_whose_dragged_value_the_copied_command_repeats(toy_page, client, model):
    page = toy_page
    page.goto(f"{client.url}#text={LINES[0]}")
    layers, width = model.info.shape("ffn")
    assert settled(page).input_value("#neuron") == f"ffn/{layers - 1}:{width - 1}"
    page.click("#next")
    assert page.input_value("#neuron") == f"ffn/{layers - 1}:{width - 2}"
    page.select_option("#ranking", "up")
    settled(page).locator("#coloured .word").nth(1).click()
    neuron, response = page.locator(".responder").first.inner_text().split()
    page.locator(".responder").first.click()
    layer, unit = map(int, neuron.split(":"))
    words = settled(page).locator("#coloured .word").all()
    (values,) = model.activations(LINES[:1])
    shown = [float(word.get_attribute("title").split()[-1]) for word in words]
    assert shown == pytest.approx(values[layer, :, unit], rel=2e-3, abs=1e-5)
    assert ("240, 131, 58" if float(response) > 0 else "86, 164, 224") in words[1].get_attribute("style")
    page.locator("#drag").fill("40")
    held = float(settled(page).input_value("#value"))
    norms = client.get("/neuron", text=LINES[0], neuron=neuron)
    assert held == pytest.approx(norms["mean"] + 40 * norms["spread"], rel=1e-3)
    assert rows(page)[0][1] == model.steered(set={neuron: held}).translate(LINES[0])
    flags, text = as_the_shell_reads(copied(page, "#copy-command"))
    assert float(flags[-1].removeprefix(f"{neuron}=")) == held
    assert neuron_steer(*flags, stdin=text).lines == [rows(page)[0][1]]
    assert f"set={ ({neuron: held})!r}" in copied(page, "#copy-python")
    page.click("#clamps button")
    assert "--set-neurons" not in settled(page).inner_text("#command")


def test_a_second_sentence_gives_the_map_of_the_word_that_differs(page, real):
    page.goto(f"{real.url}#text=She+opened+the+door.+It+rained.")
    page.fill("#second", "He opened the door.")
    assert settled(page).inner_text("#contrast").split()[::5] == ["Sie", "Er"]
    assert page.locator("#map thead th").all_inner_texts() == ["She", "opened", "the", "door."]
    effects = [list(map(float, row.locator("td").all_inner_texts())) for row in page.locator("#map tbody tr").all()]
    assert len(effects) == 6 and effects[0][0] > 0.8 > 0.2 > max(effects[0][1:])
    page.fill("#second", "She opened the door.")
    assert "nothing to trace" in settled(page).inner_text("#trace") and not page.is_visible("#map")


def test_a_neuron_of_the_decoder_is_coloured_over_the_translation(toy_page, client, model):
    toy_page.goto(f"{client.url}#text={LINES[0]}&neuron=decoder-ffn/1:3")
    assert settled(toy_page).locator("#coloured .word").all_inner_texts() == model.translate(LINES[0], raw=True).split()


def view(page):
    fields = "fields => fields.map(field => field.type == 'checkbox' ? field.checked : field.value)"
    return settled(page).eval_on_selector_all("input, select, textarea", fields), page.inner_text("main")


def test_back_and_reload_restore_the_controls_with_the_content(toy_page, client):
    page = toy_page
    page.goto(f"{client.url}#text={LINES[0]}")
    views = [view(page)]
    for act in (
        lambda: page.check("[name=up]"),
        lambda: page.locator("#source .word").nth(2).click(),
        lambda: page.fill("#text", f"{LINES[0]}\n{LINES[1]} & 100% #+"),
        lambda: page.click("#next"),
        lambda: page.fill("#value", "-3.5"),
        lambda: page.check("#raw"),
    ):
        act()
        views.append(view(page))
        assert views[-1] != views[-2]
    page.reload()
    for earlier in reversed(views):
        assert view(page) == earlier
        page.go_back()


def test_markup_stays_text_and_a_wrong_link_shows_no_data(toy_page, client):
    page = toy_page
    page.goto(f"{client.url}#edit.up=2")
    page.fill("#text", " ".join(MARKUP))
    settled(page).locator("#coloured .word").nth(1).click()
    for words in ("#source .word", "#coloured .word"):
        assert page.locator(words).all_inner_texts() == MARKUP
    assert page.evaluate("[window.hit, document.querySelectorAll('img').length]") == [None, 0]
    page.goto(f"{client.url}#neuron=99:0&edit.<img>=1")
    assert "“99:0”" in settled(page).inner_text("#problem") and "'<img>' is not loaded" in page.inner_text("#compare")
    assert page.locator(".answer:visible").count() == 0


def test_the_apis_manual_lists_every_route_and_its_examples_run(page, real):
    page.goto(f"{real.url}docs")
    routes = page.locator("section").all()
    assert [f"/{route.get_attribute('data-path')}" for route in routes] == list(real.get("/openapi.json")["paths"])
    for route in routes:
        route.locator("button").click()
        route.locator("pre:not(:empty)").wait_for()
        assert route.locator("pre").inner_text().startswith("200\n")
