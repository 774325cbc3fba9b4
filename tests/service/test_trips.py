"""Speed, limits and the remembered resting pose, with real faces through the whole service."""

import sqlite3
import time
from contextlib import closing

import cv2
import pytest

from edge_fer.service import notes
from edge_fer.service.daemon import Daemon
from edge_fer.service.settings import Settings
from edge_fer.sources.frame import Frame
from edge_fer.sources.portraits import portrait
from edge_fer.store import database
from tests.cab import head, write_scenes
from tests.service.test_service import doctor
from tests.store.test_store import stored
from tests.support import assert_sound_trip, json_lines, values, wait_for

FPS = 5


@pytest.fixture(scope="module")
def look_aside(tmp_path_factory):
    """The road for 10 s, aside for a minute, and the road again."""
    scenes = [(10, head(0)), (60, head(45)), (10, head(0))]
    return write_scenes(tmp_path_factory.mktemp("video") / "aside.avi", scenes)


def alerts_with(speeds, video, folder):
    (folder / "speeds.csv").write_text(f"time_s,speed_kmh\n{speeds}")
    records = json_lines("run", "--source", video, "--speed", folder / "speeds.csv")
    assert_sound_trip(records)
    return [record for record in records if record["type"] == "alert"]


def test_a_minute_aside_while_parked_raises_nothing_and_is_not_learned(look_aside, tmp_path):
    # It moves off as the head returns: had the look been learned, the road would now alert.
    assert alerts_with("0,50\n9,0\n70.5,50", look_aside, tmp_path) == []


def test_the_same_look_at_speed_alerts_within_3_5_s(look_aside, tmp_path):
    first = alerts_with("0,80", look_aside, tmp_path)[0]
    assert (first["alert"], first["cause"], first["speed_kmh"]) == (
        "looking_away",
        "head_aside",
        80,
    )
    assert 13 <= first["offset_s"] <= 13.5


def frames_of(scenes):
    images = [image for seconds, image in scenes for _ in range(seconds * FPS)]
    return [Frame(n / FPS, image) for n, image in enumerate(images)]


def drive(folder, scenes):
    """A live trip, from a camera whose time runs as fast as its frames are taken."""
    daemon, frames = Daemon(Settings(state_dir=folder), replay=False), frames_of(scenes)

    class Source:
        lost, dropped, restarts = False, 0, 0
        began_s = time.monotonic()

        def next_frame(self):
            time_s, image = frames.pop(0)
            if not frames:
                daemon.stop()
            return Frame(self.began_s + time_s, image)

        def close(self):
            pass

    daemon.watch(Source())
    return values([r for r in stored(folder) if r["trip"] == daemon.trip.id], "alert")


def replay(folder, scenes):
    daemon = Daemon(Settings(state_dir=folder), replay=True)
    daemon.replay(frames_of(scenes))
    return values([r for r in stored(folder) if r["trip"] == daemon.trip.id], "alert")


def remembered(folder):
    with database.reading(folder) as db:
        return notes.RESTING_POSE.read(db)


def test_a_live_trip_remembers_the_resting_pose_and_a_replay_leaves_it_alone(tmp_path):
    starts_aside = [(6, head(45)), (8, head(0))]
    assert "looking_away" in drive(tmp_path, starts_aside)
    assert remembered(tmp_path) is None  # too short a trip to trust
    drive(tmp_path, [(65, head(0))])
    pose = remembered(tmp_path)
    assert abs(pose[0]) < 15
    assert drive(tmp_path, starts_aside) == []
    assert "looking_away" in replay(tmp_path, starts_aside)
    replay(tmp_path, [(65, head(45))])
    assert remembered(tmp_path) == pose


@pytest.mark.parametrize("damage", ["[1.0,", '"x"', "[1e9,0]", "[NaN,0]", "[1]", b"\xff\x00"])
def test_damaged_notes_do_not_stop_a_start(tmp_path, damage):
    drive(tmp_path, [(1, head(0))])
    with closing(sqlite3.connect(tmp_path / database.FILE_NAME)) as db, db:
        for name in ("resting_pose", "ending", "dropped", "health"):
            db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, damage))
    assert drive(tmp_path, [(1, head(0))]) == []
    assert values(stored(tmp_path), "status") == ["watching", "stopped"] * 2


def test_a_limit_shows_in_events_state_health_and_doctor(start_service, broker, tmp_path):
    face = portrait("smiling")[:384]
    cv2.imwrite(str(tmp_path / "two.png"), cv2.hconcat([face[:, 100:356], face[:, 100:356]]))
    camera, picture = ("--source", "picamera"), {"FAKE_PI_PICTURE": str(tmp_path / "two.png")}
    advice = doctor(*camera, **picture)["limits"]
    assert advice.startswith("warn seat_unsure: ")
    assert "set driver.seat" in advice
    subscriber = broker.start().subscribe()
    service = start_service(*camera, "--mqtt", broker.url, settings="mqtt.health_s = 1", **picture)
    service.next(limits=["seat_unsure"])
    for topic in ("state", "health"):
        wait_for(lambda topic=topic: subscriber.last(topic).get("limits") == ["seat_unsure"])
    assert doctor("--state-dir", tmp_path / "state")["limits"] == advice
