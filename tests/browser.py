"""Headless Chromium as fixtures: `from tests.browser import browser, page`."""

import shutil
from urllib.parse import urlsplit

import pytest


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A page that fails its test if a script throws, or if it asks the internet for anything."""
    faults = []

    def check(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1", "localhost"):
            faults.append(f"asked for {request.url}")

    with browser.new_context(viewport={"width": 1280, "height": 720}, has_touch=True) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", check)
        yield page
    assert not faults
