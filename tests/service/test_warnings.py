"""Warnings, speed and driver ids through the whole service."""

import re
import resource
import time

import pytest

from edge_fer.outputs.warnings import messages
from tests.cab import as_camera, asleep, logged, logging_command, write_scenes
from tests.service.test_service import doctor
from tests.store.test_store import stored
from tests.support import command, free_port, json_lines, refusal, values, wait_for
from tests.vehicle.gps import POSITION, gpsd

MICROSLEEP_HZ, SLEEP_HZ = (x.beeps[0].pitch_hz for x in (messages.MICROSLEEP, messages.SLEEP))


@pytest.fixture(scope="module")
def long_sleep(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("video") / "sleep.avi", [(20, asleep())])


@pytest.fixture(scope="module")
def short_sleep(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("video") / "sleep.avi", [(4.5, asleep())])


def test_a_sleeping_driver_is_warned_with_the_broker_down_and_the_disk_full(
    start_service, speaker, long_sleep, tmp_path
):
    service = start_service(
        *("--source", as_camera(long_sleep), "--warn", "--mqtt", f"mqtt://127.0.0.1:{free_port()}"),
        settings=speaker.setting + logging_command(tmp_path / "warned"),
    )
    service.next()
    # A limit on the size of files fails SQLite's writes as a full disk does, and needs no root.
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
    sleep = service.next(alert="sleep")
    wait_for(lambda: logged(tmp_path / "warned").count(sleep) >= 2)
    wait_for(lambda: SLEEP_HZ in speaker.pitches_hz())
    assert list(dict.fromkeys(speaker.pitches_hz()))[:2] == [MICROSLEEP_HZ, SLEEP_HZ]
    complaints = service.end()
    assert "cannot be reached" in complaints
    assert "check the disk" in complaints
    assert sleep not in stored(tmp_path / "state")


def test_warnings_alone_keep_a_service_running_whose_store_will_not_open(
    start_service, long_sleep, tmp_path
):
    (tmp_path / "state").write_text("a file, where the folder should be")
    start_service("--source", as_camera(long_sleep), settings=logging_command(tmp_path / "warned"))
    wait_for(lambda: values(logged(tmp_path / "warned"), "alert"), 40)


def test_a_hung_command_holds_up_no_sound_and_doctor_names_it(
    start_service, speaker, long_sleep, tmp_path
):
    settings = speaker.setting + 'warnings.command = ["sleep", "600"]\nvehicle.speed = ["false"]'
    service = start_service("--source", as_camera(long_sleep), "--warn", settings=settings)
    wait_for(lambda: SLEEP_HZ in speaker.pitches_hz(), 40)  # A lost speed silences nothing.
    wait_for(lambda: "did not finish" in service.process.stderr.readline())

    def findings():
        found = doctor("--state-dir", tmp_path / "state", ok=False)
        return found["command"].startswith("fail sleep did not finish") and found

    found = wait_for(findings)
    assert found["speed"].startswith("fail the speed command false ended")
    assert found["sound"].startswith("ok")


def test_a_replay_warns_only_when_asked_and_then_at_its_true_speed(speaker, short_sleep, tmp_path):
    (tmp_path / "badge").write_text("today's driver")
    (tmp_path / "s.toml").write_text(
        f'driver_id_file = "badge"\nvehicle.speed = ["touch", "{tmp_path}/opened"]\n'
        f"warnings.sound = true\n{speaker.setting}{logging_command(tmp_path / 'warned')}"
    )
    run = ("run", "--source", short_sleep, "--config", tmp_path / "s.toml")
    assert "sleep" in values(json_lines(*run), "alert")
    assert (speaker.heard, logged(tmp_path / "warned")) == (b"", [])
    began_s = time.monotonic()
    records = json_lines(*run, "--warn")
    assert time.monotonic() - began_s > 4.4
    assert SLEEP_HZ in speaker.pitches_hz()
    assert values(logged(tmp_path / "warned"), "alert") == ["microsleep", "sleep"]
    assert not values(records, "driver_id")
    assert not (tmp_path / "opened").exists()


def test_a_new_badge_changes_the_driver_without_a_restart(start_service, long_sleep, tmp_path):
    badge = tmp_path / "badge"
    badge.write_text("\ufeffZoë 17\r\n")
    settings = 'driver_id = 0\ndriver_id_file = "badge"\n[tags]\ndepot = "north"\nroute = 12'
    service = start_service("--source", as_camera(long_sleep), settings=settings)
    assert service.next(alert="microsleep")["driver_id"] == "Zoë 17"
    badge.write_text("0042\n")
    assert service.next(alert="microsleep", state="end")["driver_id"] == "Zoë 17"
    assert service.next(alert="sleep")["driver_id"] == "0042"
    badge.unlink()
    time.sleep(1)
    service.end()
    assert service.records[-1]["driver_id"] == "0"
    assert all(record["tags"] == {"depot": "north", "route": "12"} for record in service.records)


def test_events_carry_gpsds_speed_and_nothing_holds_its_position(start_service, broker, tmp_path):
    subscriber, port = broker.start().subscribe(), free_port()
    flags = ("--source", "picamera", "--speed", f"gpsd://127.0.0.1:{port}")
    with gpsd(tmp_path, port, 80):
        service = start_service(*flags, "--mqtt", broker.url, settings="mqtt.health_s = 0.2")
        wait_for(lambda: subscriber.last("health").get("speed_kmh") == 80)
        service.next(pose_ready=True)
        assert doctor(*flags)["speed"] == "ok 80 km/h from gpsd"
        said = service.end().encode()
    assert 80 in values(service.records, "speed_kmh")
    said += b"".join(message.payload for message in subscriber.messages)
    said += (tmp_path / "state/events.sqlite").read_bytes()
    assert not re.search(POSITION, said)


def test_doctor_tries_each_output_only_when_asked(speaker, tmp_path):
    (tmp_path / "chip").touch()
    (tmp_path / "s.toml").write_text(
        f'warnings.sound = true\nwarnings.gpio = "{tmp_path}/chip:4"\n'
        f"{speaker.setting}{logging_command(tmp_path / 'warned')}"
    )
    flags = ("--source", "picamera", "--config", tmp_path / "s.toml")
    for tried, more in enumerate([(), ("--warn",)]):
        findings = doctor(*flags, *more)
        assert all(findings[check].startswith("ok") for check in ("sound", "gpio", "command"))
        assert speaker.pitches_hz() == [SLEEP_HZ] * 4 * tried
        assert (tmp_path / "chip").read_text().count("4=1") == 4 * tried
        assert len(logged(tmp_path / "warned")) == tried


def test_doctor_gives_a_fix_for_each_output_speed_and_badge(tmp_path):
    (tmp_path / "badge").write_text("one\ntwo")
    (tmp_path / "s.toml").write_text(
        f'driver_id_file = "badge"\nvehicle.speed = "obd:{tmp_path}/gone"\n[warnings]\n'
        f'sound = true\nsound_device = "gone"\ngpio = "{tmp_path}/gone:4"\ncommand = ["gone"]'
    )
    findings = doctor("--source", "picamera", "--config", tmp_path / "s.toml", ok=False)
    for check in ("sound", "gpio", "command", "speed", "driver"):
        assert findings[check].startswith("fail")
        assert "; " in findings[check]


def test_a_speed_source_of_the_wrong_kind_is_refused(demo_video):
    assert "only for a replay" in refusal("run", "--source", "picamera", "--speed", "speeds.csv")
    live = f"gpsd://127.0.0.1:{free_port()}"
    assert ".csv" in command("run", "--source", demo_video, "--speed", live, ok=False).stderr
    assert "No such file" in refusal("run", "--source", demo_video, "--speed", "gone.csv")
