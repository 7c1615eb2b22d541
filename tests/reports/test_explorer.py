import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_neuron_steer.edits.ranking import Ranking
from fairseq_neuron_steer.reports import explorer
from fairseq_neuron_steer.reports.neuron_views import bare
from tests.analysis.planted import CONSTANT, SHAPE, planted_corpus, run, write_neurox
from tests.reports.browser import chromium, copied, fits_the_window, press, tab_to, watched_page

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
    with chromium(offline=True) as context:
        yield context


@pytest.fixture
def explore(browser, tmp_path):
    path = tmp_path / "page.html"
    with watched_page(browser, path.as_uri()) as page:

        def opened(*flags, link=""):
            run("explore", *flags, "--output", path)
            page.goto(path.as_uri() + link)
            return page

        yield opened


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
    bars = page.eval_on_selector_all("#histogram span", "bars => bars.map(bar => parseInt(bar.title))")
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
    assert page.locator("#lowest td:first-child").all_text_contents() == list(map(bare, MARKUP))
    page.fill("#search", "{{7*")
    assert page.locator("mark").all_inner_texts() == ["{{7*7}}"]
    assert page.inner_text("h1") == "Neurons of <i>.hdf5"
    assert page.evaluate("[window.hit, document.querySelectorAll('img, b').length]") == [None, 0]


def test_a_large_text_keeps_the_extremes_of_every_neuron_and_all_of_chosen_ones(explore, planted, monkeypatch):
    monkeypatch.setattr(explorer, "_ALL_VALUES", 1)
    monkeypatch.setattr(explorer, "_BEST_VALUES", 1)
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
def test_the_copied_flag_clamps_the_live_model(explore, toy, tmp_path, unit):
    from fairseq_neuron_steer import Translator

    model, lines = Translator.load(toy("post")), ["The dog saw the fox .", "", "The king found the nurse ."]
    model.record(lines, tmp_path / "run.hdf5", sites="ffn", unit=unit)
    page = explore(tmp_path / "run.hdf5")
    pick(page, "1:40")
    page.fill("#value", "-2.5")
    (setting,) = re.findall(r"^--set-neurons (\S+)$", copied(page, "#copy"))
    with model.steer(set=setting):
        assert (next(model.activations(lines, "ffn"))[1, :, 40] == -2.5).all()
    assert sorted(item.get_attribute("data-line") for item in page.locator("#sentences li").all()) == ["1", "3"]


def test_a_ranking_of_other_neurons_is_refused(planted, tmp_path, capsys):
    Ranking.from_scores(np.ones((4, 5))).save(tmp_path / "ranking.json")
    with pytest.raises(SystemExit):
        run("explore", planted[0], "--ranking", tmp_path / "ranking.json", "--output", tmp_path / "page.html")
    assert "is for [4, 5] neurons" in capsys.readouterr().err
    assert not (tmp_path / "page.html").exists()


@pytest.fixture
def many_words(tmp_path):
    """300 neurons, and more distinct words than any neuron lists."""
    random = np.random.default_rng(1)
    sentences = [[f"w{number}x" for number in random.integers(60, size=6)] for _ in range(40)]
    arrays = [random.normal(size=(2, 6, 150)) * random.uniform(1, 2) + np.arange(150) for _ in sentences]
    return write_neurox(tmp_path / "many.hdf5", sentences, arrays), np.array(sentences), np.array(arrays)


def test_a_word_leads_to_the_neurons_that_respond_to_it_and_to_all_its_sentences(explore, many_words, monkeypatch):
    monkeypatch.setattr(explorer, "_ALL_VALUES", 1)
    monkeypatch.setattr(explorer, "_BEST_VALUES", 1)
    path, words, arrays = many_words
    page = explore(path)
    word = page.locator("#sentences .word").nth(3).inner_text()
    page.locator("#sentences .word").nth(3).click()
    values = arrays.transpose(0, 2, 1, 3)
    z = (values[words == word].mean(0) - values.mean((0, 1))) / values.std((0, 1))
    listed = [text.split() for text in page.locator(".responder").all_inner_texts()]
    neurons = [tuple(map(int, name.split(":"))) for name, _ in listed]
    np.testing.assert_allclose([float(response) for _, response in listed], [z[n] for n in neurons], atol=0.07)
    np.testing.assert_allclose([abs(z[n]) for n in neurons], np.sort(abs(z), axis=None)[:-9:-1], atol=0.03)

    page.locator(".responder").nth(1).click()
    page.select_option("#order", "input")
    assert page.input_value("#neuron") == listed[1][0]
    shown = [float(each.get_attribute("title").split()[-1]) for each in page.locator(".word:has(mark)").all()]
    np.testing.assert_allclose(shown, values[words == word][:, neurons[1][0], neurons[1][1]], atol=0.08)

    for other in np.unique(words)[:6]:
        page.fill("#search", other.upper())
        assert page.locator("#sentences li").count() == (words == other).any(axis=1).sum()
        assert page.locator("mark").all_inner_texts() == [other] * (words == other).sum()
    page.fill("#word", "absent")
    assert "does not have" in page.inner_text("#responders")


def test_punctuation_does_not_make_another_word(explore, tmp_path):
    words = ["Jones", "met", "“Jones,”", "-", "Jones."]
    page = explore(write_neurox(tmp_path / "run.hdf5", [words], [[[[3], [0], [5], [1], [10]]]]))
    assert page.locator("#highest tbody tr").first.locator("td").all_inner_texts() == ["Jones", "6", "3"]
    assert page.locator("#sentences .word").all_inner_texts() == words
    page.locator("#sentences .word").nth(2).click()
    assert page.input_value("#word") == "Jones"


@given(st.from_regex(r"[a-zä0-9$]([-a-z'.]*[a-z+\u0301])?", fullmatch=True), *[st.text('.,;!?"“”()«»…')] * 2)
def test_a_bare_word_loses_the_marks_around_it_and_nothing_else(word, before, after):
    assert bare(before + word + after) == word
    assert bare(before) == before


def view(page):
    fields = [page.input_value(f"#{name}") for name in ("neuron", "ranking", "order", "search", "word", "value")]
    return fields, page.inner_text("#rank"), page.inner_text("#flag"), page.inner_text("main")


def test_back_forward_and_reload_restore_the_controls_with_the_content(explore, planted, tmp_path):
    for folder, scores in (("private", np.arange(20)), ("secret", -np.arange(20))):
        Ranking.from_scores(scores.reshape(SHAPE), method="probe").save(tmp_path / folder / "ranking.json")
    page = explore(planted[0], *(f"--ranking={tmp_path / name / 'ranking.json'}" for name in ("private", "secret")))
    assert not re.search(f"private|secret|{tmp_path.name}", page.content())
    views = [view(page)]
    for act in (
        lambda: page.select_option("#ranking", "probe (2)"),
        lambda: page.click("#next"),
        lambda: page.type("#search", "the d"),
        lambda: page.select_option("#order", "lowest"),
        lambda: page.locator("#sentences .word").nth(4).click(),
        lambda: (page.fill("#value", ""), page.type("#value", "-1.05")),
    ):
        act()
        views.append(view(page))
        assert views[-1] != views[-2]
    assert page.inner_text("#flag").endswith("=-1.05")
    page.reload()
    assert view(page) == views[-1]
    page.goto("about:blank")
    for earlier in reversed(views):
        page.go_back()
        assert view(page) == earlier
    page.go_forward()
    assert view(page) == views[1]


@pytest.mark.parametrize(
    ("link", "shown"), [("#1%3A7", "1:7"), ("#layer%2F0:3", "0:3"), ("#9:9", None), ("#%zz", None)]
)
def test_a_link_shows_its_own_neuron_or_none(explore, planted, link, shown):
    page = explore(planted[0], link=link)
    assert page.is_visible("main") == page.is_visible("#flag") == bool(shown) != bool(page.inner_text("#problem"))
    assert not shown or page.inner_text("#flag").startswith(f"--set-neurons {shown}=")


@pytest.mark.parametrize("width", [360, 1200])
def test_the_keyboard_reaches_bars_and_words_and_the_flag_stays_in_view(explore, planted, width):
    page = explore(planted[0], link="#1:7")
    page.set_viewport_size({"width": width, "height": 700})
    for selector, keys, target in (
        ("#histogram span", ["ArrowRight", "Enter"], "#histogram span:nth-child(2)"),
        ("#sentences .word", ["ArrowDown"] * 40 + ["ArrowRight", " "], "li:nth-child(41) .word:nth-child(2)"),
    ):
        tab_to(page, selector)
        press(page, *keys)
        assert page.inner_text("#flag") == f"--set-neurons 1:7={page.get_attribute(target, 'title').split()[-1]}"
    assert page.evaluate("scrollY") > 500 and 0 < page.locator("#flag").bounding_box()["y"] < 200
    assert fits_the_window(page)


@pytest.mark.parametrize("site", ["heads", "decoder-ffn"])
def test_any_recorded_site_is_shown_on_its_own_words(explore, toy, tmp_path, site):
    from fairseq_neuron_steer import Translator

    model, line = Translator.load(toy("post")), "The dog saw the fox ."
    model.record([line], tmp_path / "run.hdf5", sites="layer,heads,decoder-ffn")
    page = explore(tmp_path / "run.hdf5", "--site", site, link="#1:3")
    words = line if site == "heads" else model.translate(line, raw=True)
    assert page.locator("#sentences .word").all_inner_texts() == words.split()
    assert page.inner_text("#flag").startswith(f"--set-neurons {site}/1:3=")


def test_the_address_catches_up_with_a_flood_of_changes(explore, planted):
    page = explore(planted[0])
    page.eval_on_selector(
        "#value", "field => { for (field.value = 0; field.value++ < 300; ) field.oninput({target: field}) }"
    )
    page.wait_for_url("**#value=300")
