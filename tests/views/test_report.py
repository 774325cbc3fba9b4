"""The report: what it counts, which trips it keeps, and how it looks in real Chromium."""

import html
import random
import re
from contextlib import closing
from datetime import datetime, timedelta, timezone

import msgspec
import pytest
from msgspec.structs import replace

from edge_fer.events.health import Health
from edge_fer.events.kinds import AlertEvent, StatusEvent
from edge_fer.events.record import rfc3339
from edge_fer.store.database import HEALTH
from edge_fer.store.history import Selection
from edge_fer.store.outbox import Outbox
from edge_fer.views.report import write_report
from edge_fer.views.timeline import Timeline
from edge_fer.views.trips import trips_of
from tests.drives import (
    closure,
    dated,
    emotion,
    long_drive,
    one_minute,
    store_month,
    store_records,
    store_trip,
)
from tests.support import REPO, command, refusal

MARKUP = "<img src=x onerror=document.title=1>&amp;"
WIDTHS = [1200, 375]
DAY = "2027-03-01T08:00Z"
WATCHING, STOPPED = StatusEvent(0.2, 0, "watching"), StatusEvent(600, 600, "stopped")


def timeline(records, drivers=()):
    (trip,) = trips_of([[msgspec.json.encode(record) for record in records]], drivers=drivers)
    return Timeline(trip)


def seconds(made):
    return {lane.name: round(lane.seconds, 2) for lane in made.lanes}


def text_of(folder, **selection):
    write_report(folder, Selection(**selection), folder / "trip.html")
    body = (folder / "trip.html").read_text().partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split())


def report(folder, *flags):
    command("report", "--state-dir", folder, "--out", folder / "trip.html", *flags)
    return (folder / "trip.html").as_uri()


def test_one_closure_counts_once():
    blink = [AlertEvent(s, s, "microsleep", state, "m") for s, state in ((9, "start"), (11, "end"))]
    made = timeline(dated([WATCHING, *blink, *closure(20, 4), *closure(40, 9), STOPPED], DAY))
    found = [(incident.name, incident.seconds) for incident in made.incidents]
    assert found == [("microsleep", 2), ("sleep", 4), ("unresponsive_sleep", 9)]


def test_a_yawn_is_no_expression_and_order_of_arrival_changes_nothing():
    records = dated(one_minute(), DAY)
    for seed in range(5):
        made = timeline(random.Random(seed).sample(records, len(records)))
        assert seconds(made) == {"yawn": 4, "happiness": 21, "neutral": 20, "dark": 15}


@pytest.mark.parametrize(("duration_s", "shown"), [(4.0, 4.0), (None, 0.0)])
def test_an_alert_whose_start_was_dropped_is_kept(duration_s, shown):
    records = dated(one_minute(), DAY)[4:]
    (yawn,) = timeline([replace(records[0], duration_s=duration_s), *records[1:]]).incidents
    assert (yawn.name, yawn.seconds, yawn.length_known) == ("yawn", shown, bool(shown))


def test_a_gap_and_another_drivers_time_are_not_filled_in():
    records = dated([WATCHING, *(emotion(s, "anger") for s in (0, 100, 200)), STOPPED], DAY)
    expected = {"anger": 400.5, "not_stored": 199.5}
    assert seconds(timeline(records[:2] + records[3:])) == expected
    shared = [replace(record, driver_id="AB"[n > 2]) for n, record in enumerate(records)]
    assert seconds(timeline(shared, ["A"])) == {"anger": 200, "another_driver": 400}


@pytest.mark.parametrize(
    ("since", "until", "kept"),
    [
        ("2026-03-01", "2026-03-02", False),  # the day that the unset clock showed
        ("2026-08-01", "2026-09-01", False),  # a day that it jumped over
        ("2027-03-01T08:00", "2027-03-01T08:01", True),  # before the jump
        ("2027-03-01T08:09", "2027-04-01", True),
        ("2027-03-01T08:11", "2027-04-01", False),
    ],
)
def test_a_period_goes_by_true_time_after_a_clock_jump(tmp_path, since, until, kept):
    store_records(tmp_path, dated([WATCHING, STOPPED], DAY, synced_from_s=300))
    period = (datetime.fromisoformat(day).replace(tzinfo=timezone.utc) for day in (since, until))
    assert write_report(tmp_path, Selection(*period), tmp_path / "trip.html") == kept


def test_a_running_trip_with_a_calm_driver_is_kept_at_its_full_length(tmp_path):
    now = datetime.now(timezone.utc)
    began = now - timedelta(hours=2, seconds=15)
    records = dated([WATCHING, emotion(0, "neutral")], began.isoformat())
    health = msgspec.json.decode((REPO / "tests/fixtures/health-1.json").read_bytes(), type=Health)
    time = rfc3339(began + timedelta(hours=2))
    health = replace(health, device="van-12", trip=records[0].trip, seq=2, time=time)
    with closing(Outbox(tmp_path, 1, may_use_memory=False)) as outbox:
        outbox.append(records, publish=False)
        outbox.set_note(HEALTH, replace(health, clock_synced=True, offset_s=7200))
    text = text_of(tmp_path, since=now - timedelta(seconds=5))
    assert "not ended yet" in text
    assert "neutral 2 h 00 min" in text


def test_a_mistaken_period_or_folder_is_an_error_and_extreme_dates_are_not(tmp_path):
    store_trip(tmp_path / "state", one_minute())
    (tmp_path / "s.toml").write_text('state_dir = "stat"')
    out, state = ("--out", tmp_path / "trip.html"), ("--state-dir", tmp_path / "state")
    assert "swap" in refusal("report", *out, *state, "--until", "7d", "--since", "1d")
    assert "swap" in refusal("events", *state, "--since", "2027-02-01", "--until", "2027-01-01")
    assert "not a folder" in refusal("report", *out, "--config", tmp_path / "s.toml")
    assert "holds no events.sqlite" in refusal("report", *out, "--state-dir", tmp_path)
    ages = ("--since", "0001-01-01T00:00+14:00", "--until", "9999-12-31T23:59-12:00")
    assert "1 trip " in command("report", *out, *state, *ages, "--time-zone", "Asia/Tokyo").stdout
    assert "0 trips" in command("report", *out, *state, "--until", "0001-01-01").stdout
    assert "No stored trip matches" in (tmp_path / "trip.html").read_text()


def assert_the_sleep_is_on_the_first_screen(page):
    row = page.locator("a.row").first
    words = " ".join(row.inner_text().split())
    assert words.startswith("sleep, 4.5 s, at 03:12, 88 km/h 2027-03-17 03:10 van-13 · driver 13")
    assert row.bounding_box()["y"] + row.bounding_box()["height"] < 600
    assert page.locator("a.row").count() == 600
    row.click()
    heading = page.locator(":target h2")
    assert "van-13" in heading.inner_text()
    assert 0 <= heading.bounding_box()["y"] < 200


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    store_month(folder := tmp_path_factory.mktemp("month"), hours_a_day=0.1)
    return report(folder)


@pytest.mark.browser
@pytest.mark.parametrize("width", WIDTHS)
def test_a_months_only_sleep_is_on_the_first_screen(month, visit, width):
    assert_the_sleep_is_on_the_first_screen(visit(month, width))


@pytest.mark.browser
@pytest.mark.parametrize("width", WIDTHS)
def test_the_report_of_a_minute_adds_up_and_keeps_text_as_text(tmp_path, visit, width):
    store_records(tmp_path, dated(one_minute(MARKUP), DAY, MARKUP, MARKUP))
    page = visit(report(tmp_path, "--time-zone", "Europe/Berlin"), width)
    page.click("a.row")
    lanes = [" ".join(text.split()) for text in page.locator(".lane:has(svg)").all_inner_texts()]
    assert lanes == [
        "yawn 4.0 s 7%",
        f"{MARKUP} 21.0 s 35%",
        "neutral 20.0 s 33%",
        "too dark 15.0 s 25%",
    ]
    assert MARKUP in page.inner_text(".trip h2")
    assert re.search(r"09:00:30\s*yawn\s*4.0 s", page.inner_text("table"))


BROKEN_WORDS = """() => {
  const broken = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/[\\w:.]+/g)) {
    const range = new Range();
    range.setStart(walker.currentNode, word.index);
    range.setEnd(walker.currentNode, word.index + word[0].length);
    if (range.getClientRects().length > 1) broken.push(word[0]);
  }
  return broken;
}"""


@pytest.mark.browser
def test_ten_hours_fit_a_phone_and_print_whole(tmp_path, visit):
    store_records(tmp_path, dated(long_drive(), DAY))
    page = visit(report(tmp_path), 375)
    assert (tmp_path / "trip.html").stat().st_size < 100_000
    page.set_viewport_size({"width": 375, "height": 300})
    page.locator(".lane:has(svg)").last.evaluate("lane => lane.scrollIntoView(false)")
    ticks = page.locator(".axis span")
    assert ticks.all_inner_texts() == ["08:00", "12:00", "16:00"]
    for box in (tick.bounding_box() for tick in ticks.all()):
        assert 0 <= box["y"] < 300
        assert 0 <= box["x"] < 375 - box["width"]
    assert not page.locator("table").is_visible()
    page.emulate_media(media="print")
    assert page.locator("tr").last.is_visible()
    page.emulate_media(media="screen")
    page.click("summary")
    assert page.locator("tr").last.is_visible()
    assert page.evaluate(BROKEN_WORDS) == []
