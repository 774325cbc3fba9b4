"""`demo`, and proof that these tests would notice a model that is stuck on one label."""

import json
import os
import shutil

import pytest

from edge_fer import Monitor
from edge_fer.perception.expression.bundle import SHIPPED_BUNDLE
from edge_fer.perception.expression.manifest import read_manifest
from edge_fer.sources.portraits import FORMAL_FACE, film
from tests.support import assert_sound_trip, command, json_lines, values

LABELS = read_manifest(SHIPPED_BUNDLE).labels


def assert_reads_a_smile_only_where_there_is_one(bundle):
    """The demo's one expression is a smile, so an unsmiling face must catch a stuck `happiness`."""
    assert values(json_lines("demo", "--models", bundle), "emotion") == ["happiness"]
    monitor = Monitor(bundle)
    unsmiling = [e for time_s, image in film((FORMAL_FACE, 3)) for e in monitor.step(image, time_s)]
    assert values(unsmiling, "emotion") in (["neutral"], ["unknown"])


def test_the_shipped_models_read_a_smile_only_where_there_is_one():
    assert_reads_a_smile_only_where_there_is_one(SHIPPED_BUNDLE)


@pytest.mark.parametrize("label", LABELS)
def test_a_model_that_is_stuck_on_one_label_fails_that_test(tmp_path, label):
    stuck = shutil.copytree(SHIPPED_BUNDLE, tmp_path / "stuck")
    manifest = json.loads((stuck / "manifest.json").read_text())
    manifest["calibration"]["bias"][LABELS.index(label)] = 100.0
    (stuck / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(AssertionError, match=rf"assert \['{label}'\]"):
        assert_reads_a_smile_only_where_there_is_one(stuck)


def test_the_demo_raises_one_alert_while_the_face_is_gone_and_stores_nothing(tmp_path):
    records = json_lines("demo", env={**os.environ, "XDG_STATE_HOME": str(tmp_path)})
    assert_sound_trip(records)
    start, end = (record for record in records if record["type"] == "alert")
    assert (start["alert"], start["cause"], start["speed_kmh"]) == ("looking_away", "no_face", 80)
    assert [start["began_s"], end["began_s"]] == pytest.approx([5, 9], abs=0.5)
    assert values(records, "status") == ["watching", "no_driver", "watching", "stopped"]
    assert not list(tmp_path.iterdir())


def test_the_demo_explains_itself_and_its_saved_video_replays_the_same(tmp_path):
    shown = command("demo", "--save", tmp_path / "drive.avi").stdout
    in_order = ("simulates a drive", "happiness", "looking_away starts", "stopped", "An alert is")
    assert sorted(in_order, key=shown.index) == list(in_order)
    (tmp_path / "speeds.csv").write_text("time_s,speed_kmh\n0,80\n")
    records = json_lines("run", "--source", "drive.avi", "--speed", "speeds.csv", cwd=tmp_path)
    assert (values(records, "emotion"), values(records, "alert")) == (
        ["happiness"],
        ["looking_away"],
    )
