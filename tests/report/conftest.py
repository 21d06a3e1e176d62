import shutil

import pytest

from support import require


def installed(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    return require(path, f"{names[0]} is not installed")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = installed("chromium", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    from support.firefox import Firefox

    with Firefox.started(
        installed("firefox-esr", "firefox"), tmp_path_factory.mktemp("firefox")
    ) as started:
        yield started


@pytest.fixture
def page(browser):
    page, complaints = browser.new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("dialog", complaints.append)
    page.on("request", lambda sent: sent.url.startswith("file:") or complaints.append(sent.url))
    yield page
    page.close()
    assert complaints == []
