"""The preview and the annotated video, in real Chromium."""

import http.client
import socket
from datetime import datetime
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from edge_fer.errors import SettingsError
from edge_fer.sources.frame import Frame
from edge_fer.sources.portraits import portrait
from edge_fer.sources.writer import write_video
from edge_fer.views.access import Access
from tests.support import command

MARKUP = "<img src=x onerror=document.title=1>&amp;"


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
def test_the_preview_shows_the_face_its_crops_and_events(preview, visit):
    service, url = preview("--device", MARKUP)
    page = visit(url, 360)
    expect(page.locator("#events")).to_contain_text("happiness")
    expect(page.locator("#service")).to_contain_text(MARKUP)
    expect(page.locator("#advice")).to_have_text("The camera is well aimed.", timeout=20_000)
    expect(page.locator("#status")).to_have_text("Watching the driver")
    expect(page.locator("#expression")).to_contain_text("Settledhappiness")
    widths = page.evaluate("[...document.images].map((image) => image.naturalWidth)")
    assert widths == [640, 64, 64, 64]
    service.end()
    expect(page.locator("#advice")).to_contain_text("No answer")
    expect(page.locator("#age")).to_contain_text("Old picture")
    expect(page.locator("#status")).to_have_text("Status unknown")


@pytest.mark.browser
def test_a_token_opens_the_preview_and_aiming_advice_is_in_words(preview, visit, tmp_path):
    (tmp_path / "token").write_text("a-long-enough-token\n")
    _, url = preview("--seat", "right", settings='preview.token_file = "token"')
    assert (status(url), status(url, "/?token=wr%C3%B6ng")) == (401, 401)
    page = visit(f"{url}?token=a-long-enough-token")
    expect(page.locator("#advice")).to_contain_text("outside the seat box", timeout=20_000)
    assert page.url == url


def test_foreign_hosts_are_refused_and_a_stalled_viewer_holds_up_nothing(preview):
    service, url = preview()
    assert status(url, Host="evil.example") == status(url, Host="localhost.evil.example") == 403
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as stalled:
        stalled.sendall(b"GET /now HTTP/1.1\r\nHost: localhost\r\n\r\n" * 50)
        service.next(pose_ready=True)
        assert status(url) == 200


def test_a_file_with_the_preview_plays_at_its_true_speed(start_service, tmp_path):
    frames = (Frame(index / 5, portrait("smiling")) for index in range(11))
    write_video(tmp_path / "short.avi", frames, 5)
    flags = ("--source", tmp_path / "short.avi", "--preview")
    service = start_service(*flags, settings="preview.port = 0")
    first, last = service.next(status="watching"), service.next(status="stopped")
    first_time, last_time = (datetime.fromisoformat(r["time"][:-1]) for r in (first, last))
    assert (last_time - first_time).total_seconds() > 1.2


def test_beyond_loopback_the_preview_needs_a_token(tmp_path):
    with pytest.raises(SettingsError, match="token_file"):
        Access("0.0.0.0", None)
    for empty_to_a_browser in (" " * 12, "%20" * 4):
        (tmp_path / "token").write_text(empty_to_a_browser)
        with pytest.raises(SettingsError, match="longer"):
            Access("0.0.0.0", tmp_path / "token")
    (tmp_path / "token").write_text("a-long-enough-token")
    access = Access("0.0.0.0", tmp_path / "token")
    assert access.allows_host(f"{socket.gethostname()}.local:8765")
    assert not access.allows_host("evil.example")


@pytest.mark.browser
def test_a_browser_plays_the_annotated_video(tmp_path, demo_video, visit):
    command("annotate", demo_video, "--out", tmp_path / "out.webm")
    page = visit((tmp_path / "out.webm").as_uri())
    page.wait_for_function("document.querySelector('video').currentTime > 0.2")
    assert page.evaluate("document.querySelector('video').duration") == pytest.approx(9, abs=0.2)
