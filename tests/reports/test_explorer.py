import re
import shutil

import numpy as np
import pytest

from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.reports import explorer
from tests.analysis.planted import CONSTANT, SHAPE, planted_corpus, run, write_neurox

MARKUP = [
    "</script><script>window.hit=1</script>",
    "<img/src=x/onerror=window.hit=1>",
    "<!--",
    "&amp;",
    "{{7*7}}",
    "é😀",
]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_context(offline=True)


@pytest.fixture
def explore(browser, tmp_path):
    """Opens the page for a file, and fails the test if the page errs or asks for anything."""
    page, trouble, path = browser.new_page(), [], tmp_path / "page.html"
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(path.as_uri()) or trouble.append(request.url))

    def opened(*flags, link=""):
        run("explore", *flags, "--output", path)
        page.goto(path.as_uri() + link)
        return page

    yield opened
    page.close()
    assert trouble == []


@pytest.fixture
def planted(tmp_path):
    return tmp_path / "run.hdf5", *planted_corpus(tmp_path, "run", 70, seed=0)


def pick(page, neuron):
    page.fill("#neuron", neuron)
    page.press("#neuron", "Enter")


def test_a_neuron_shows_its_words_values_and_histogram(explore, planted):
    path, sentences, arrays = planted
    page, values = explore(path, link="#1:7"), [array[1, :, 7] for array in arrays]
    assert set(page.locator("#highest td:first-child").all_inner_texts()[:2]) == {"saw", "ran"}
    first = page.locator("#sentences li").first
    index = int(first.get_attribute("data-line")) - 1
    assert first.locator("span").all_inner_texts() == sentences[index]
    shown = [float(span.get_attribute("title").split()[-1]) for span in first.locator("span").all()]
    np.testing.assert_allclose(shown, values[index], atol=0.04)
    assert max(shown) == pytest.approx(max(map(max, values)), abs=0.01)
    assert "240, 131, 58" in first.locator("span").nth(int(np.argmax(shown))).get_attribute("style")
    bars = page.eval_on_selector_all("#histogram div", "bars => bars.map(bar => parseInt(bar.title))")
    assert sum(bars) == sum(map(len, sentences))
    page.click("#more")
    assert page.locator("#sentences li").count() == 70
    page.fill("#search", "THE dog")
    assert page.locator("#sentences li").count() == sum("the dog" in " ".join(words) for words in sentences)


def test_stepping_follows_the_ranking_and_a_wrong_neuron_is_explained(explore, planted, tmp_path):
    Ranking.from_scores(np.arange(20).reshape(SHAPE)).save(tmp_path / "ranking.json")
    page = explore(planted[0], "--ranking", tmp_path / "ranking.json")
    assert page.is_disabled("#previous")
    page.click("#next")
    page.keyboard.press("ArrowRight")
    assert (page.input_value("#neuron"), page.inner_text("#rank")) == ("1:7", "3 of 20")
    pick(page, "2:0")
    assert "0:0 to 1:9" in page.inner_text("#problem")
    pick(page, "{}:{}".format(*CONSTANT))
    assert page.inner_text("#flag") == "--set-neurons 0:9=0.1"
    assert "NaN" not in page.inner_html("main")


def test_text_that_looks_like_markup_stays_text(explore, tmp_path):
    path = write_neurox(tmp_path / "<i>.hdf5", [MARKUP], [np.arange(12).reshape(1, 6, 2)])
    Ranking.from_scores([[1, 0]]).save(tmp_path / "<b>.json")
    page = explore(path, "--ranking", tmp_path / "<b>.json")
    assert page.locator("#sentences span").all_inner_texts() == MARKUP
    assert page.locator("#lowest td:first-child").all_text_contents() == MARKUP
    assert page.inner_text("h1") == "Neurons of <i>.hdf5"
    assert page.evaluate("[window.hit, document.querySelectorAll('img, b').length]") == [None, 0]


def test_a_large_text_keeps_the_extremes_of_every_neuron_and_all_of_chosen_ones(explore, planted, monkeypatch):
    monkeypatch.setattr(explorer, "_WHOLE_VALUES", 1)
    path, _, arrays = planted
    page = explore(path, "--neurons=1:1-2", "--sentences=60", link="#1:2")
    assert page.inner_text("#shown").strip() == "50 of 60."
    assert "The first 60 sentences" in page.inner_text("header")
    pick(page, "0:5")
    assert "--neurons 0:5" in page.inner_text("#shown")
    page.select_option("#order", "lowest")
    lowest = min(range(60), key=lambda index: arrays[index][0, :, 5].min())
    assert page.locator("#sentences li").first.get_attribute("data-line") == str(lowest + 1)


@pytest.mark.parametrize("unit", ["word", "token", "sentence"])
def test_the_copied_flag_clamps_the_live_model(explore, browser, toy, tmp_path, unit):
    from fairseq_neuron_steer import Translator

    model, lines = Translator.load(toy("post")), ["The dog saw the fox .", "", "The king found the nurse ."]
    model.record(lines, tmp_path / "run.hdf5", sites="ffn", unit=unit)
    browser.grant_permissions(["clipboard-read", "clipboard-write"])
    page = explore(tmp_path / "run.hdf5")
    pick(page, "1:40")
    page.fill("#value", "-2.5")
    page.click("#copy")
    page.wait_for_selector("text=Copied")
    (setting,) = re.findall(r"^--set-neurons (\S+)$", page.evaluate("navigator.clipboard.readText()"))
    with model.steer(set=setting):
        assert (next(model.activations(lines, "ffn"))[1, :, 40] == -2.5).all()
    assert sorted(item.get_attribute("data-line") for item in page.locator("#sentences li").all()) == ["1", "3"]


def test_a_ranking_of_other_neurons_is_refused(planted, tmp_path, capsys):
    Ranking.from_scores(np.ones((4, 5))).save(tmp_path / "ranking.json")
    with pytest.raises(SystemExit):
        run("explore", planted[0], "--ranking", tmp_path / "ranking.json", "--output", tmp_path / "page.html")
    assert "is for [4, 5] neurons" in capsys.readouterr().err
    assert not (tmp_path / "page.html").exists()
