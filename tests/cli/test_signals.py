import csv
import io

import pytest

from edge_fer import Monitor
from edge_fer.sources.files import VideoFile
from tests.support import command, json_lines, refusal


def test_each_frame_is_one_row_and_the_same_in_csv_json_and_python(demo_video):
    rows = json_lines("signals", demo_video)
    table = list(csv.DictReader(io.StringIO(command("signals", demo_video).stdout)))
    as_text = [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]
    assert table == as_text
    monitor = Monitor()
    for row, (time_s, image) in zip(rows, VideoFile(demo_video), strict=True):
        monitor.step(image, time_s)
        head = monitor.observation.head
        assert row["head_yaw_deg"] == (head and pytest.approx(head.yaw_deg, abs=0.001))
    smiling, gone = rows[90], rows[-1]
    assert (smiling["emotion"], smiling["status"]) == ("happiness", "watching")
    assert smiling["eyes_closed"] < 0.5 < smiling["score_happiness"]
    assert (gone["status"], gone["eyes_closed"], gone["mouth_yawn"]) == ("no_driver", None, None)


def test_it_takes_speeds_and_can_leave_emotion_out(demo_video, tmp_path):
    (tmp_path / "speeds.csv").write_text("time_s,speed_kmh\n0,50\n1,50\n")
    row = json_lines("signals", demo_video, "--no-emotion", "--speed", tmp_path / "speeds.csv")[5]
    assert (row["speed_kmh"], row["emotion"], "score_neutral" in row) == (50, None, False)


def test_predict_points_a_video_to_it(demo_video):
    assert "edge-fer signals" in refusal("predict", demo_video)
