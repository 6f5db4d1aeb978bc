"""A page in real Chromium. Import `browser_page` into a test module to use it."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture
def browser_page():
    """Fails the test if a script on the page throws."""
    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this test needs `chromium` on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors
