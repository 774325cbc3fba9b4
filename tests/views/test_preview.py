"""The preview in real Chromium, behind the real service, whose camera runs faster than time."""

import http.client
import itertools
import threading
from urllib.parse import quote, quote_plus, urlsplit

import cv2
import pytest
from playwright.sync_api import expect

from edge_fer.driver.mount.advice import ADVICE, CHECKING, GOOD, advice_for
from edge_fer.driver.mount.check import MountCheck
from edge_fer.driver.mount.faults import Fault
from edge_fer.service import mount_watch
from edge_fer.service.daemon import Daemon
from edge_fer.service.doctor.running import check_service
from edge_fer.service.settings import PreviewSettings, Settings
from edge_fer.sources.frame import Frame
from edge_fer.sources.portraits import portrait
from edge_fer.views.preview import Preview
from tests.mounts import BAD_ANGLES, BAD_MOUNTS, framed, posed
from tests.support import wait_for

pytestmark = pytest.mark.browser
expect.set_options(timeout=20_000)
PHONE_PX = 375


class Cabin:
    """A service with a preview. Its next frame comes when the mount check has seen the last."""

    def __init__(self, image, folder, token):
        self.image, self.is_paused, self.checked = image, False, threading.Event()
        token_file = token and folder / "token"
        if token:
            token_file.write_text(token, encoding="utf-8")
        self.settings = Settings(state_dir=folder)
        preview = Preview(PreviewSettings(port=0, token_file=token_file))
        self.url, self.daemon = preview.url, Daemon(self.settings, True, [preview])
        preview.start(self.daemon.monitor, self.daemon.mount)
        self._thread = threading.Thread(target=self.daemon.replay, args=[self._frames()])
        self._thread.start()

    def _frames(self):
        for index in itertools.count():
            self.time_s = index * 0.9
            yield Frame(self.time_s, self.image)
            self.checked.wait(0.5)
            self.checked.clear()
            wait_for(lambda: not self.is_paused, 60)

    def close(self):
        self.is_paused = False
        self.daemon.stop()
        self._thread.join()


@pytest.fixture
def cabin(tmp_path, monkeypatch):
    opened, step = [], MountCheck.step

    def step_and_tell(check, image, now):
        step(check, image, now)
        if now.observation.time_s == opened[0].time_s:
            opened[0].checked.set()

    monkeypatch.setattr(MountCheck, "step", step_and_tell)
    monkeypatch.setattr(mount_watch, "SAMPLE_GAP_S", 0.05)

    def cabin(image, token=None):
        opened.append(Cabin(image, tmp_path, token))
        return opened[0]

    yield cabin
    opened[0].close()


@pytest.fixture(scope="module")
def face(recognizer):
    return recognizer.find(portrait("smiling"))


def watch_advice(visit, url):
    """The page, which keeps every advice that it has shown in `said`."""
    page = visit(url, PHONE_PX)
    page.evaluate("""() => {
        const advice = document.getElementById("advice");
        window.said = [advice.textContent];
        const keep = () => said.push(advice.textContent);
        new MutationObserver(keep).observe(advice, {childList: true});
    }""")
    return page


def assert_advised(page, lines):
    page.wait_for_function("() => document.querySelector('#advice.bad')")
    assert page.locator("#advice li").all_inner_texts() == lines
    assert GOOD not in page.evaluate("said")


@pytest.mark.parametrize("name", BAD_MOUNTS)
def test_a_bad_mount_is_never_approved_and_gets_its_advice(cabin, visit, face, name):
    make, faults = BAD_MOUNTS[name]
    page = watch_advice(visit, cabin(make(face, (640, 480))).url)
    assert_advised(page, [advice_for(fault, 0, False) for fault in Fault if fault in faults])


@pytest.mark.parametrize("fault", BAD_ANGLES)
def test_so_does_a_camera_at_a_steep_angle(cabin, visit, fault):
    page = watch_advice(visit, cabin(posed(2, *BAD_ANGLES[fault])).url)
    assert_advised(page, [ADVICE[fault]])


def test_a_knock_and_its_fix_show_and_doctor_says_the_same(cabin, visit, face):
    car = cabin(framed(face))
    page = watch_advice(visit, car.url)
    steps = [(car.image, GOOD), (framed(face, y=0.1), ADVICE[Fault.AIM_UP]), (car.image, GOOD)]
    for image, line in steps:
        car.image = image
        expect(page.locator("#advice")).to_have_text(line)
        findings = {finding.check: finding for finding in check_service(car.settings, False)}
        assert findings["face"][1:] == ("ok" if line == GOOD else "warn", line)
    said = [line for line in page.evaluate("said") if line not in ("Connecting…", CHECKING)]
    assert said == [line for _, line in steps]


def test_an_alert_and_a_limit_are_text_with_the_readings_behind_them(cabin, visit):
    car = cabin(posed(2, 0, 0))
    page = visit(car.url, PHONE_PX)
    for words in ("% of usual", "Gaze", "Resting pose"):
        expect(page.locator("#driver")).to_contain_text(words)
    expect(page.locator("#driver")).not_to_contain_text("learning")
    car.image = posed(2, 0, 45)
    expect(page.locator("#alerts")).to_contain_text("Looking away: the head or the gaze is to one")
    expect(page.locator("#driver tr", has_text="Head from rest")).to_contain_text("° right")
    car.image = cv2.hconcat([posed(2, 0, 0)[:, :380], posed(2, 0, 0)[:, 130:]])
    expect(page.locator("#limits")).to_contain_text("Seat unsure")


def test_an_old_picture_is_marked_when_frames_stop_and_on_returning_to_the_tab(cabin, visit, face):
    car = cabin(framed(face))
    page = visit(car.url, PHONE_PX)
    expect(page.locator("#advice")).to_have_text(GOOD)
    expect(page.locator("#age")).to_be_hidden()
    # Headless Chromium never hides a tab, so the page is told that it was hidden for a minute.
    marks = page.evaluate("""() => [true, false].map((isHidden) => {
        Object.defineProperty(document, "hidden", {value: isHidden, configurable: true});
        const realNow = Date.now;
        if (!isHidden) Date.now = () => realNow() + 60000;
        document.dispatchEvent(new Event("visibilitychange"));
        Date.now = realNow;
        return [document.getElementById("age").innerText, !document.getElementById("age").hidden];
    })""")
    assert marks[0] == ["Old picture", True]
    assert marks[1] in (["Old picture, from 60 s ago", True], ["Old picture, from 61 s ago", True])
    expect(page.locator("#age")).to_be_hidden()
    car.is_paused = True
    page.wait_for_function("() => document.querySelector('.old #age:not([hidden])')", timeout=2500)
    expect(page.locator("#advice")).to_contain_text("No picture from the camera")


def test_a_refused_token_is_asked_for_and_no_picture_is_sent(cabin, visit, face):
    car = cabin(framed(face), "the right token")
    page = visit(f"{car.url}?token=wrong#too", PHONE_PX)
    page.wait_for_function("() => document.referrer && document.getElementById('refused')")
    assert page.url == car.url
    assert page.request.get(f"{car.url}now").status == 401
    assert page.locator("button").bounding_box()["height"] >= 44
    page.get_by_label("Enter the token").fill("the right token")
    page.get_by_role("button").click()
    expect(page.locator("#status")).to_have_text("Watching the driver")
    page.context.clear_cookies()
    expect(page.get_by_label("Enter the token")).to_be_visible()


@pytest.mark.parametrize("token", ["a+b/c=d&e=f %41 100%+ü€\"'<;,\\ ", "#a+b&token=c#%zz 日本語"])
def test_any_token_works_in_the_address_as_typed_or_encoded(cabin, visit, face, token):
    url = cabin(framed(face), token).url
    page = visit(url, PHONE_PX)
    for written in (token, quote(token, safe=""), quote_plus(token)):
        page.context.clear_cookies()
        page.goto(f"{url}?token={written}", wait_until="commit")
        expect(page.locator("#overlay")).to_be_attached()
        assert page.url == url
        page.goto("data:,")
    for wrong in ("", quote(token.strip()[:-1]), quote(token + "x"), "%ff"):
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=10)
        connection.request("GET", f"/now?token={wrong}")
        assert connection.getresponse().status == 401
