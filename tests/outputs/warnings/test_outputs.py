"""The sound, the buzzer and the command, each on its own thread as in the service."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from edge_fer.events.kinds import AlertEvent
from edge_fer.outputs.warnings import buzzer, gpio, messages, program
from edge_fer.outputs.warnings.command import Command
from edge_fer.outputs.warnings.messages import WarningStart, WarningStop
from edge_fer.outputs.warnings.settings import WarningSettings
from edge_fer.outputs.warnings.sound import Sound
from edge_fer.outputs.warnings.trial import try_output
from edge_fer.outputs.worker import OutputWorker
from edge_fer.service.trip import Trip
from tests.cab import python_command
from tests.support import REPO, command, wait_for

HOSTILE = "$(touch x); `y` 'z"
RECORD = Trip(HOSTILE, "models", replay=False).record(AlertEvent(3, 0, "sleep", "start", "1"))
GLANCE, SLEEP = (WarningStart(level, RECORD) for level in (messages.GLANCE, messages.SLEEP))
WITH_FAKES = {**os.environ, "PYTHONPATH": f"{REPO}/tests/fakes:{REPO}"}


@pytest.fixture
def start():
    workers = []
    yield lambda output: workers.append(OutputWorker(output, None)) or workers[-1]
    for worker in workers:
        worker.stop()
        worker.join(10)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def test_aplay_plays_each_levels_tones_and_nothing_when_only_checked(speaker):
    assert try_output(Sound(speaker.device), []) is None
    assert not speaker.heard
    loudest = WarningStart(messages.UNRESPONSIVE, RECORD)
    assert try_output(Sound(speaker.device), [GLANCE, loudest]) is None
    wait_for(lambda: speaker.pitches_hz() == [1000] * 2 + [2200, 2900] * 4)


@pytest.mark.usefixtures("speaker")
def test_a_missing_speaker_is_a_fault_before_any_warning(start):
    worker = start(Sound("no-such-card"))
    assert "aplay -L" in wait_for(lambda: worker.fault)


def test_a_command_gets_the_alerts_json_and_its_arguments_untouched(tmp_path):
    code = "import os, sys; open(sys.argv[1], 'w').write(f'{sys.argv[2]}\\n{input()}\\n' + "
    code += "os.environ['EDGE_FER_WARNING'])"
    assert try_output(Command(python_command(code, tmp_path / "got", HOSTILE)), [GLANCE]) is None
    argument, record, level = (tmp_path / "got").read_text().splitlines()
    assert (argument, json.loads(record)["device"], level) == (HOSTILE, HOSTILE, "glance")


@pytest.mark.parametrize("interruption", [WarningStop(), SLEEP])
def test_recovery_or_a_more_urgent_warning_ends_the_command_and_its_children(
    start, tmp_path, monkeypatch, interruption
):
    monkeypatch.setattr(program, "HUNG_S", 600)
    pids = tmp_path / "pids"
    worker = start(Command(["sh", "-c", f"trap '' TERM; sleep 600 & echo $! >>{pids}; wait"]))
    for _ in range(3):  # Repeats start no second copy.
        worker.offer(GLANCE)
    (pid,) = wait_for(lambda: worker.caught_up and pids.exists() and pids.read_text().split())
    assert is_running(pid)
    worker.offer(interruption)
    wait_for(lambda: not is_running(pid))
    wait_for(lambda: len(pids.read_text().split()) == 1 + (interruption == SLEEP))


def test_a_repeat_that_comes_early_is_given_when_the_last_has_finished(start, tmp_path):
    worker = start(Command(["sh", "-c", f"sleep 0.3; echo >>{tmp_path}/runs"]))
    (tmp_path / "runs").touch()
    worker.offer(SLEEP)
    worker.offer(SLEEP)
    wait_for(lambda: (tmp_path / "runs").read_text() == "\n\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sleep", "600"], "did not finish"),
        (["sh", "-c", "yes >&2"], "did not finish"),
        (["sh", "-c", "echo no relay >&2; exit 3"], "failed (no relay)"),
        (["false"], "exit code 1"),
        (["espeak wake up"], "No such file"),
    ],
)
def test_a_command_that_hangs_or_fails_is_a_fault(monkeypatch, arguments, cause):
    monkeypatch.setattr(program, "HUNG_S", 1)
    assert cause in try_output(Command(arguments), [SLEEP])


def test_a_fault_clears_when_the_command_works_again(start, tmp_path):
    worker = start(Command(["test", "-e", str(tmp_path / "mended")]))
    worker.offer(SLEEP)
    wait_for(lambda: worker.fault)
    (tmp_path / "mended").touch()
    worker.offer(SLEEP)
    wait_for(lambda: worker.fault is None)


@pytest.fixture
def chip(tmp_path, monkeypatch):
    monkeypatch.setattr(gpio, "DEVICES", tmp_path)
    monkeypatch.syspath_prepend(REPO / "tests/fakes")
    (tmp_path / "gpiochip0").touch()
    yield tmp_path / "gpiochip0"
    for name in ("gpiod", "gpiod.line"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("line", [17, "GPIO17", "gpiochip0:17"])
@pytest.mark.parametrize(("active_low", "off", "on"), [(False, 0, 1), (True, 1, 0)])
def test_the_buzzer_follows_the_rhythm_and_ends_off(chip, line, active_low, off, on):
    output = buzzer.from_settings(WarningSettings(gpio=line, gpio_active_low=active_low))
    assert try_output(output, [GLANCE]) is None
    assert chip.read_text().split() == [f"17={level}" for level in (off, on, off, on, off, off)]


def test_the_buzzer_stops_in_the_middle_of_a_beep(chip, start):
    worker = start(buzzer.Buzzer("GPIO17", active_low=False))
    worker.offer(WarningStart(SLEEP.level._replace(beeps=(messages.Beep(0, 600, 0),)), RECORD))
    wait_for(lambda: chip.read_text().endswith("=1\n"))
    worker.offer(WarningStop())
    wait_for(lambda: chip.read_text().endswith("=0\n"))


def test_a_wrong_or_busy_line_is_a_fault_and_is_tried_again(chip, start, monkeypatch):
    assert "no GPIO line named PQ.06" in try_output(buzzer.Buzzer("PQ.06", False), [SLEEP])
    monkeypatch.setattr(buzzer, "_RETRY_S", 0.05)
    holder = gpio.Line("GPIO17", active_low=False)
    worker = start(buzzer.Buzzer("GPIO17", active_low=False))
    assert "busy" in wait_for(lambda: worker.fault)
    holder.close()
    wait_for(lambda: worker.fault is None)


def test_the_real_library_takes_our_calls_as_far_as_the_missing_chip(tmp_path):
    switch_off = [sys.executable, "-m", gpio.__name__, f"{tmp_path}/gpiochip9:17"]
    complaint = subprocess.run(switch_off, capture_output=True, text=True).stderr.splitlines()[-1]
    assert "cannot take the GPIO line" in complaint
    assert "No such file" in complaint


def test_a_killed_process_does_not_leave_the_buzzer_on(chip):
    code = (
        "import sys, time\nfrom edge_fer.outputs.warnings import buzzer, messages as m\n"
        "output = buzzer.Buzzer(sys.argv[1], False)\n"
        "output.handle(m.WarningStart(m.SLEEP._replace(beeps=(m.Beep(0, 600, 0),)), None))\n"
        "output.poll()\ntime.sleep(600)"
    )
    with subprocess.Popen(python_command(code, f"{chip}:17"), env=WITH_FAKES) as service:
        try:
            wait_for(lambda: chip.read_text().endswith("=1\n"))
        finally:
            service.kill()
    wait_for(lambda: chip.read_text().endswith("=0\n"))


def test_the_units_last_step_switches_the_buzzer_off(chip, tmp_path):
    unit = (REPO / "systemd/edge-fer.service").read_text()
    _, *arguments, _ = unit.partition("ExecStopPost=")[2].splitlines()[0].split()
    chip.write_text("17=1\n")
    (tmp_path / "s.toml").write_text(f'warnings.gpio = "{chip}:17"')
    command(*arguments, tmp_path / "s.toml", start=[sys.executable], env=WITH_FAKES)
    assert chip.read_text().endswith("17=0\n")
