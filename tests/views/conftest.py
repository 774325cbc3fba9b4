import pytest
from playwright.sync_api import sync_playwright

from tests.support import program


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that it fitted, fetched nothing and had no error."""
    page, faults = browser.new_page(), []

    def visit(url, width=1280):
        own = ("data:", url.partition("?")[0])
        page.on(
            "request", lambda request: request.url.startswith(own) or faults.append(request.url)
        )
        page.on("pageerror", lambda error: faults.append(error))
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(url)
        return page

    yield visit
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not faults
    page.close()
