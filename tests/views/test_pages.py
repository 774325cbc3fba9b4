"""The preview, the report and the annotated video, in real Chromium."""

import http.client
import re
import socket
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from edge_fer.errors import SettingsError
from edge_fer.views.access import Access
from tests.drives import one_minute, store_trip, ten_hours
from tests.support import command, program

MARKUP = "<img src=x onerror=document.title=1>&amp;"
WIDTHS = [1280, 360]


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


@pytest.fixture
def preview(start_service):
    def preview(*flags, settings=""):
        text = f"preview.port = 0\n{settings}"
        service = start_service("--source", "picamera", "--preview", *flags, settings=text)
        return service, service.process.stderr.readline().split()[-1]

    return preview


def status(url, path="/now", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=10)
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


@pytest.mark.browser
@pytest.mark.parametrize("width", WIDTHS)
def test_the_preview_shows_the_face_its_crops_and_events(preview, visit, width):
    service, url = preview("--device", MARKUP)
    page = visit(url, width)
    expect(page.locator("#events")).to_contain_text("happiness")
    expect(page.locator("#service")).to_contain_text(MARKUP)
    expect(page.locator("#advice")).to_have_text("The camera is well aimed.")
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert widths == [890, 64, 64, 64]
    service.end()
    expect(page.locator("#advice")).to_contain_text("No answer")


@pytest.mark.browser
def test_a_token_opens_the_preview_and_aiming_advice_is_in_words(preview, visit, tmp_path):
    (tmp_path / "token").write_text("a-long-enough-token\n")
    _, url = preview("--seat", "right", settings='preview.token_file = "token"')
    assert (status(url), status(url, "/?token=wr%C3%B6ng")) == (401, 401)
    page = visit(f"{url}?token=a-long-enough-token")
    expect(page.locator("#advice")).to_contain_text("outside the seat box")
    assert page.url == url


def test_foreign_hosts_are_refused_and_a_stalled_viewer_holds_up_nothing(preview):
    service, url = preview()
    assert status(url, Host="evil.example") == status(url, Host="localhost.evil.example") == 403
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as stalled:
        stalled.sendall(b"GET /now HTTP/1.1\r\nHost: localhost\r\n\r\n" * 50)
        service.next(pose_ready=True)
        assert status(url) == 200


def test_beyond_loopback_the_preview_needs_a_token(tmp_path):
    with pytest.raises(SettingsError, match="token_file"):
        Access("0.0.0.0", None)
    (tmp_path / "token").write_text("a-long-enough-token")
    access = Access("0.0.0.0", tmp_path / "token")
    assert access.allows_host(f"{socket.gethostname()}.local:8765")
    assert not access.allows_host("evil.example")


def report(folder, *flags):
    command("report", "--state-dir", folder, "--out", folder / "trip.html", *flags)
    return (folder / "trip.html").as_uri()


@pytest.mark.browser
@pytest.mark.parametrize("width", WIDTHS)
def test_the_report_of_a_minute_adds_up_and_keeps_text_as_text(tmp_path, visit, width):
    store_trip(tmp_path, one_minute(MARKUP), device=MARKUP)
    page = visit(report(tmp_path), width)
    lanes = [" ".join(text.split()) for text in page.locator(".lane:has(svg)").all_inner_texts()]
    assert lanes == [
        "yawn 4.0 s 7%",
        f"{MARKUP} 25.0 s 42%",
        "neutral 20.0 s 33%",
        "too dark 15.0 s 25%",
    ]
    expect(page.locator("h2")).to_contain_text(MARKUP)
    expect(page.locator("table")).to_contain_text(re.compile(r"0:30\s*yawn\s*4.0 s"))


@pytest.mark.browser
@pytest.mark.parametrize("width", WIDTHS)
def test_the_report_of_ten_hours_stays_small(tmp_path, visit, width):
    store_trip(tmp_path, ten_hours())
    page = visit(report(tmp_path), width)
    expect(page.locator("section")).to_contain_text(re.compile("interrupted.*10 h", re.DOTALL))
    assert page.locator("section").bounding_box()["height"] < 1000
    assert (tmp_path / "trip.html").stat().st_size < 100_000
    page.click("summary")
    expect(page.locator("table")).to_be_visible()


@pytest.mark.browser
def test_the_report_of_no_trips_says_so(tmp_path, visit):
    expect(visit(report(tmp_path)).locator("h2")).to_have_text("No trips")
    store_trip(tmp_path, one_minute())
    expect(visit(report(tmp_path, "--until", "2001-01-01")).locator("h2")).to_have_text("No trips")


@pytest.mark.browser
def test_a_browser_plays_the_annotated_video(tmp_path, demo_video, visit):
    command("annotate", demo_video, "--out", tmp_path / "out.webm")
    page = visit((tmp_path / "out.webm").as_uri())
    page.wait_for_function("document.querySelector('video').currentTime > 0.2")
    assert page.evaluate("document.querySelector('video').duration") == pytest.approx(9, abs=0.2)
