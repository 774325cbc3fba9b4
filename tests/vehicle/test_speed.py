import socket
import struct
import time
from contextlib import ExitStack, closing

import pytest

from edge_fer.errors import InputError, SettingsError
from edge_fer.vehicle import j1939, live, obd
from edge_fer.vehicle.choose import open_speed_source
from edge_fer.vehicle.settings import VehicleSettings
from tests.cab import python_command
from tests.fakes.elm327 import Elm327
from tests.support import free_port, wait_for
from tests.vehicle.gps import gpsd


@pytest.fixture
def opened(monkeypatch):
    monkeypatch.setattr(live, "STALE_S", 1.0)
    monkeypatch.setattr(live, "_LAST_RETRY_S", 0.5)
    with ExitStack() as stack:
        yield lambda speed: stack.enter_context(
            closing(open_speed_source(VehicleSettings(speed=speed)))
        )


def wait_for_kmh(source, kmh):
    wait_for(lambda: source.kmh_at(0) == kmh and source.fault is None)


def wait_for_fault(source, words):
    wait_for(lambda: words in (source.fault or ""))
    assert source.kmh_at(0) is None


def test_gpsd_gives_kmh_is_lost_in_a_tunnel_or_with_its_server_and_comes_back(opened, tmp_path):
    port = free_port()
    source = opened(f"gpsd://127.0.0.1:{port}")
    wait_for_fault(source, "refused")
    with gpsd(tmp_path, port, 80):
        wait_for_kmh(source, 80)
    wait_for_fault(source, "check that it runs")
    with gpsd(tmp_path, port, None):
        wait_for_fault(source, "no fix")
    with gpsd(tmp_path, port, 0):
        wait_for_kmh(source, 0)


def test_every_reply_of_an_obd_adapter(tmp_path):
    expected = {
        "SEARCHING...\r41 0D 32 ": 50,
        "41 0D 00 \r41 0D 50 ": 80,  # two control units
        "NO DATA": "NO DATA",
        "SEARCHING...\rUNABLE TO CONNECT": "UNABLE TO CONNECT",
        "\x00410D64": 100,
        "STOPPED": "STOPPED",
        "?": "?",
        "7F 01 12\r41 0D FF\r41 0D 0A": 10,
        "41 0C 41 0D 20": "no speed",  # an answer to another question
        "41 0D 00": 0,
    }
    with (
        closing(Elm327(tmp_path / "obd", expected)) as adapter,
        closing(obd.read_obd(str(tmp_path / "obd"), 38400)) as readings,
    ):
        for meaning in expected.values():
            reading = next(reading for reading in readings if reading is not None)
            assert meaning in reading if isinstance(meaning, str) else reading == meaning
    assert adapter.requests[:6] == ["ATZ", "ATE0", "ATL0", "ATH0", "ATSP0", "010D"]


def test_an_obd_adapter_recovers_from_ignition_off_silence_and_unplugging(
    opened, tmp_path, monkeypatch
):
    monkeypatch.setattr(obd, "SILENCE_S", 1.5)
    source = opened(f"obd:{tmp_path}/obd")
    wait_for_fault(source, "check its plug")
    with closing(Elm327(tmp_path / "obd", ["41 0D 50"])) as adapter:
        wait_for_kmh(source, 80)
        adapter.replies = ["UNABLE TO CONNECT"]
        wait_for_fault(source, "ignition")
        adapter.replies = [None]
        wait_for_fault(source, "does not answer")
        adapter.replies = ["41 0D 1E"]
        wait_for_kmh(source, 30)
    wait_for_fault(source, "check its plug")
    with closing(Elm327(tmp_path / "obd", ["41 0D 14"])):
        wait_for_kmh(source, 20)


@pytest.mark.parametrize("line", ["72.5", " 72,5 km/h\r", "7.25e1"])
def test_a_command_gives_its_latest_number_without_having_to_flush(opened, line):
    code = "import sys, time\nprint('hello'); print(3)\nwhile 1: print(sys.argv[1]); time.sleep(.1)"
    wait_for_kmh(opened(python_command(code, line)), 72.5)


@pytest.mark.parametrize("line", ["nan", "-1", "inf", "9999", "48.117,11.516"])
def test_a_line_that_is_no_speed_is_a_fault_and_is_not_repeated(opened, line):
    source = opened(("sh", "-c", 'while sleep 0.1; do echo "$0"; done', line))
    wait_for_fault(source, "one number a line")
    assert line not in source.fault


def test_a_command_that_ends_or_falls_silent_is_lost_and_started_again(
    opened, tmp_path, monkeypatch
):
    monkeypatch.setattr(live, "SILENCE_S", 1.5)
    script = tmp_path / "speed.sh"
    source = opened(("sh", str(script)))
    script.write_text("echo no bus >&2; exit 1")
    wait_for_fault(source, "ended (no bus)")
    script.write_text("echo 50; exec sleep 600")
    wait_for_kmh(source, 50)
    script.write_text("exec sleep 600")
    wait_for_fault(source, "silent")
    script.write_text("while sleep 0.1; do echo 60; done")
    wait_for_kmh(source, 60)
    wait_for_fault(opened(("no-such-program",)), "cannot start")


def test_closing_ends_the_command(opened, tmp_path):
    source = opened(("sh", "-c", f"while sleep 0.05; do echo 5; echo >>{tmp_path}/alive; done"))
    wait_for_kmh(source, 5)
    source.close()
    wait_for(lambda: not source._thread.is_alive())
    before = (tmp_path / "alive").read_text()
    time.sleep(0.3)
    assert (tmp_path / "alive").read_text() == before


def test_j1939_takes_the_wheel_speed_from_any_source_address():
    truck, bus = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with truck, bus:
        for can_id, data in (
            (0x18FEF100, "ff0050ffffffffff"),
            (0x0CF00400, "ff0010ffffffffff"),  # the engine's speed
            (0x18FEF117, "ffffffffffffffff"),  # not available
            (0x0CFEF131, "ff800cffffffffff"),
        ):
            truck.send(struct.pack("=IB3x8s", can_id | socket.CAN_EFF_FLAG, 8, bytes.fromhex(data)))
        truck.shutdown(socket.SHUT_WR)
        assert list(j1939.speeds_kmh(bus)) == [80, 12.5]


@pytest.mark.parametrize(
    "text",
    [
        "time_s,speed_kmh\n1,0\n2.5,80.5\n70,\n",
        "\ufeffDrive 7\r\n\r\nSpeed (km/h);Time (s)\r\n80,5;2,5\r\n0;1\r\n;0:01:10\r\n",
    ],
)
def test_a_tables_speed_holds_until_its_next_row(opened, tmp_path, text):
    (tmp_path / "speeds.csv").write_text(text)
    table = opened(str(tmp_path / "speeds.csv"))
    assert [table.kmh_at(s) for s in (0, 1, 2.4, 2.5, 69, 70)] == [None, 0, 0, 80.5, 80.5, None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time_s,speed_mph\n0,50", "time_s,speed_kmh"),
        ("time,speed\n", "no speeds"),
        ("time,speed\n0,\n5,", "no speeds"),
        ("time,speed\n0,fast", "line 2"),
        ("time,speed\n0,8000", "km/h"),
        ("time,speed\n1799078400,80", "seconds into the video"),
    ],
)
def test_a_bad_table_is_explained(opened, tmp_path, text, cause):
    (tmp_path / "speeds.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        opened(str(tmp_path / "speeds.csv"))


@pytest.mark.parametrize("speed", ["gps", "obd", "gpsd://host:port", "cat speeds", ""])
def test_an_unknown_source_is_refused_with_the_choices(opened, speed):
    with pytest.raises(SettingsError, match="obd:/dev/ttyUSB0"):
        opened(speed)
