"""What `bench` reports. No test here holds a time to a limit."""

import os
import shutil
import sys
from contextlib import closing
from itertools import islice

import pytest

from edge_fer import Monitor
from edge_fer.bench import machine
from edge_fer.bench.benchmark import thinned
from edge_fer.bench.service import PlayedCamera, as_jpegs
from edge_fer.bench.verdict import judge
from edge_fer.bench.work import count_work
from edge_fer.sources.frame import Frame
from edge_fer.sources.live import LiveSource
from edge_fer.sources.portraits import portrait
from tests.support import REPO, clip, command, json_lines, program

PI_4 = "Features\t: fp asimd evtstrm crc32 cpuid\nModel\t\t: Raspberry Pi 4 Model B Rev 1.4\n"
PI_5 = "Features\t: fp asimd atomics fphp asimdhp asimdrdm lrcpc dcpop asimddp\n"


def test_it_reports_every_figure_also_from_a_folder_with_another_copy(tmp_path, demo_video):
    (tmp_path / "edge_fer").mkdir()
    (tmp_path / "edge_fer/__init__.py").write_text("raise SystemExit('the wrong copy')")
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool/edge-fer").write_text(
        "from edge_fer.cli import main\nif __name__ == '__main__':\n    main()"
    )
    shutil.copy(demo_video, tmp_path / "-drive.avi")
    (result,) = json_lines(
        *("bench", "--source=-drive.avi", "--fps", 10),
        start=(sys.executable, tmp_path / "tool/edge-fer"),
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(REPO)},
    )
    assert result["fps"] == pytest.approx(10, abs=0.2)
    assert list(result["stages"]) == ["landmarks", "eyes_and_mouth", "voters", "policy"]
    assert 0 < result["pipeline"]["median_ms"] <= result["pipeline"]["p99_ms"]
    live = result["live"]["10"]
    assert min(result["peak_mb"], result["first_result_s"], *live.values()) > 0
    assert (
        result["verdict"]
        == judge(10, live["fps"], live["core_share"], live["face_share"])._asdict()
    )
    program("aplay")
    assert 0 < result["first_sound"]["median_ms"] <= result["first_sound"]["worst_ms"]


@pytest.mark.mediapipe
def test_it_compares_with_the_package_and_ends_with_a_verdict():
    output = command("bench").stdout
    assert "plain recipe" in output
    assert "of the CPU of mediapipe" in output
    assert output.splitlines()[-1].startswith("This machine can hold about")


@pytest.mark.parametrize("name", ["drive-calm.avi", "drive-yawn.avi", "drive-talking.avi"])
def test_a_real_drive_stays_within_the_budget_of_work(name):
    work = count_work(thinned(clip(name), 15), Monitor(), 15)
    assert 9e6 < work["multiply_adds"] <= 11e6
    assert 0.4 < work["meshes_per_s"] <= 1.5
    assert 0.3 < work["detections_per_s"] < 1


@pytest.mark.parametrize(
    ("fps", "kept"), [(30, 150), (29.97, 150), (25, 150), (15, 150), (10, 100)]
)
def test_ten_seconds_are_thinned_to_the_set_rate(fps, kept):
    frames = thinned([Frame(index / fps, None) for index in range(round(10 * fps))], 15)
    assert len(frames) == pytest.approx(kept, abs=1)
    assert frames == sorted(frames) and frames[0].time_s == 0


def test_the_int8_instructions_of_boards_are_named():
    assert machine.int8_instructions(PI_4) == []
    assert machine.int8_instructions(PI_5) == ["Arm dot product"]
    assert machine.hardware(PI_4).startswith("Raspberry Pi 4 Model B")


@pytest.mark.parametrize(
    ("set_fps", "live_fps", "core_share", "max_fps", "enough", "words"),
    [
        (15, 15.0, 0.25, 42, True, "That is enough"),
        (30, 15.0, 0.25, 42, True, "Only 15 arrived. That is enough"),
        (30, 22.0, 0.99, 15, False, "not enough for 30: lower camera.fps to 15"),
        (15, 8.0, 1.0, 5, False, "not enough for 10: set driver.emotion = false"),
        (15, 7.5, 0.1, 52, False, "only 7.5 arrived"),
        (5, 5.0, 0.1, 35, False, "camera.fps is 5"),
        (15, 0.0, 0.0, 0, False, "no frames"),
    ],
)
def test_the_verdict_says_what_to_change(set_fps, live_fps, core_share, max_fps, enough, words):
    verdict = judge(set_fps, live_fps, core_share, face_share=1)
    assert verdict[:2] == (max_fps, enough)
    assert words in verdict.words


def test_an_empty_seat_gets_no_verdict():
    assert judge(15, 15.0, 0.02, face_share=0.1).words.startswith("No verdict")


def test_the_live_run_plays_the_frames_with_a_face_even_if_they_are_all_alike():
    face = portrait("smiling")
    jpegs = as_jpegs([Frame(i / 10, face if i >= 40 else face * 0) for i in range(80)], 10)
    with closing(LiveSource(lambda: PlayedCamera(jpegs, 100), 100)) as source:
        assert all(frame.image.mean() > 50 for frame in islice(source, 5))
