"""`run` on files, `events`, `annotate` and `record`."""

import csv
import io
import os
import shutil
import sys

import cv2
import pytest

from edge_fer.evaluation.datasets import load_examples
from edge_fer.sources.files import VideoFile
from edge_fer.sources.portraits import demo_stream
from tests.support import (
    EDGE_FER,
    REPO,
    command,
    ffmpeg,
    json_lines,
    program,
    refusal,
)


def story(records):
    return [record.get("emotion") or record.get("status") or record["alert"] for record in records]


@pytest.fixture(scope="module")
def clean(demo_video, tmp_path_factory):
    return json_lines("run", "--source", demo_video, "--state-dir", tmp_path_factory.mktemp("s"))


def test_events_gives_back_what_run_showed_and_filters(tmp_path, demo_video):
    state = ("--state-dir", tmp_path / "state #1?")
    first, second = (json_lines("run", "--source", demo_video, *state) for _ in range(2))
    assert json_lines("events", *state) == first + second
    assert json_lines("events", *state, "--since", second[0]["time"]) == second
    assert json_lines("events", *state, "--since", "1h", "--until", second[0]["time"]) == first
    emotions = [record for record in first + second if record["type"] == "emotion"]
    assert json_lines("events", *state, "--type", "emotion") == emotions
    assert "happiness" in command("events", *state).stdout
    assert {path.stat().st_mode & 0o027 for path in (state[1], *state[1].iterdir())} == {0}
    assert "not a folder" in refusal("events", "--state-dir", tmp_path / "mistyped")


def test_a_spreadsheet_gets_text_and_no_formula(tmp_path, demo_video):
    name = '=SUM(1,2) "Zoë"'
    command("run", "--source", demo_video, "--state-dir", tmp_path, "--device", name)
    rows = list(
        csv.DictReader(io.StringIO(command("events", "--state-dir", tmp_path, "--csv").stdout))
    )
    assert {row["device"] for row in rows} == {f"'{name}"}
    assert rows[-1]["status"] == "stopped"


def test_a_folder_of_frames_is_read_in_natural_order(tmp_path, clean):
    for index, (_, image) in enumerate(demo_stream()):
        cv2.imwrite(str(tmp_path / f"frame{index}.jpg"), image)
    assert story(json_lines("run", "--source", tmp_path)) == story(clean)


def test_a_rotation_tag_and_an_odd_name_change_nothing(tmp_path, demo_video, clean):
    ffmpeg("-i", demo_video, "-vf", "transpose=1", "-crf", "15", tmp_path / "side.mp4")
    ffmpeg(
        "-i", tmp_path / "side.mp4", "-c", "copy", "-metadata:s:v", "rotate=90", tmp_path / "t.mp4"
    )
    path = (tmp_path / "t.mp4").rename(tmp_path / os.fsdecode(b"caf\xe9 %03d: 1.MP4"))
    assert story(json_lines("run", "--source", path)) == story(clean)


def test_an_uneven_frame_rate_keeps_its_times(tmp_path, demo_video, clean):
    thinning = "select='gt(t,3.9)+not(mod(n,3))'"
    ffmpeg(
        "-i", demo_video, "-vf", thinning, "-vsync", "vfr", "-crf", "15", tmp_path / "uneven.mkv"
    )
    records = json_lines("run", "--source", tmp_path / "uneven.mkv")
    assert story(records) == story(clean)
    assert [r["offset_s"] for r in records] == pytest.approx(
        [r["offset_s"] for r in clean], abs=0.4
    )


def test_turn_and_mirror_undo_the_mounting(tmp_path, demo_video, clean):
    ffmpeg("-i", demo_video, "-vf", "hflip,transpose=2", "-crf", "15", tmp_path / "mounted.mp4")
    (tmp_path / "s.toml").write_text("[camera]\nturn = 90\nmirror = true")
    flags = ("--source", tmp_path / "mounted.mp4", "--config", tmp_path / "s.toml")
    assert story(json_lines("run", *flags)) == story(clean)


def test_a_bad_source_gets_one_line(tmp_path, demo_video):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "cut.avi").write_bytes(demo_video.read_bytes()[: demo_video.stat().st_size // 2])
    (tmp_path / "folder").mkdir()
    for source, cause in {
        "gone.mp4": "No such file",
        "empty.mp4": "empty",
        "text.mp4": "not a video",
        "cut.avi": "cut off at",
        "folder": "no pictures",
        "987": "/dev/video987",
        "picamera": "python3-picamera2",
    }.items():
        assert cause in refusal("run", "--source", source, cwd=tmp_path)
    assert "no source" in refusal("run")


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_trimmed_video_with_long_sound_is_whole_and_half_a_file_is_not(
    tmp_path, demo_video, suffix
):
    whole, trimmed = tmp_path / f"whole{suffix}", tmp_path / f"trimmed{suffix}"
    ffmpeg("-i", demo_video, "-f", "lavfi", "-i", "sine=d=12", "-movflags", "faststart", whole)
    ffmpeg("-ss", 5, "-i", whole, "-c", "copy", trimmed)
    assert "happiness" in story(json_lines("run", "--source", trimmed))
    whole.write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    assert "cut off at" in refusal("run", "--source", whole)


def test_without_a_broker_no_network_socket_is_opened(tmp_path, demo_video):
    tracer = [program("strace"), "-f", "-e", "trace=socket,openat", "-o", tmp_path / "calls"]
    command("run", "--source", demo_video, start=[*tracer, *EDGE_FER])
    calls = (tmp_path / "calls").read_text()
    assert "events.sqlite" in calls
    assert "AF_INET" not in calls


def test_annotate_writes_every_frame_and_spares_its_input(tmp_path, demo_video):
    video = shutil.copy(demo_video, tmp_path)
    assert "itself" in refusal("annotate", video, "--out", video)
    assert ".webm" in refusal("annotate", video, "--out", tmp_path / "out.mp4")
    command("annotate", video, "--out", tmp_path / "out.avi")
    assert [frame.image.shape for frame in VideoFile(tmp_path / "out.avi")] == [(480, 890, 3)] * 135


def test_a_recorded_clip_loads_as_labelled_data(tmp_path):
    env = {**os.environ, "PYTHONPATH": str(REPO / "tests/fakes")}
    flags = ("--label", "Happy", "--subject", "d7", "--seconds", 1, "--out", tmp_path)
    command("record", "--source", "picamera", *flags, env=env)
    assert {(e.label, e.subject) for e in load_examples([tmp_path])} == {("happiness", "d7")}
    assert json_lines("evaluate", tmp_path)[0]["accuracy"] == 1


def test_help_loads_nothing_heavy_and_the_device_no_tensorflow():
    timed = [sys.executable, "-X", "importtime", "-m", "edge_fer"]
    assert "numpy" not in command("--help", start=timed).stderr
    assert " tensorflow" not in command("demo", start=timed).stderr
