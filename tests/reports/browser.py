"""Chromium, for the tests of every page."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def chromium(**context):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        permissions = ["clipboard-read", "clipboard-write"]
        yield driver.chromium.launch(executable_path=program).new_context(permissions=permissions, **context)


@contextmanager
def watched_page(browser, home):
    """Fails the test if the page errs, or asks for anything outside `home`. A refusal by the API is no error."""
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: "status of 422" in message.text or trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith((home, "data:")) or trouble.append(request.url))
    yield page
    page.close()
    assert trouble == []


def copied(page, button):
    page.click(button)
    page.wait_for_selector(f"{button}:text('Copied')")
    return page.evaluate("navigator.clipboard.readText()")


def tab_to(page, selector):
    """Reach an element with nothing but Tab."""
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    pytest.fail(f"Tab does not reach {selector}")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
