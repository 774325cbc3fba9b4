"""`store.max_days`, `erase` and `resend` on a vehicle's store."""

from contextlib import closing
from datetime import datetime, timezone

import pytest

from edge_fer.events.kinds import StatusEvent
from edge_fer.service import host
from edge_fer.service.dispatcher import EventDispatcher
from edge_fer.service.settings import Settings, StoreSettings, load_settings
from edge_fer.service.trip import Trip
from edge_fer.store.outbox import Outbox
from tests.drives import dated, store_records
from tests.store.test_recovery import checkpoint
from tests.store.test_store import STATUS, as_json, drain, execute, fill, stored
from tests.support import REPO, command, refusal

NOW = datetime.now(timezone.utc).isoformat()


def at(began, device="van", driver=None, synced=True):
    return dated([STATUS], began, device, driver, synced_from_s=0 if synced else None)


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("clock_is_set", [True, False])
def test_old_events_expire_but_never_by_an_unset_clock(tmp_path, monkeypatch, clock_is_set):
    monkeypatch.setattr(host, "clock_is_synced", lambda: clock_is_set)
    old = at(NOW, synced=False) + at("2020-01-01T00:00Z")  # The first came before an old one.
    kept = at("1970-01-02T00:00Z", synced=False) + at(NOW)
    store_records(tmp_path, waiting := at("2019-01-01T00:00Z"), publish=True)
    store_records(tmp_path, old + kept)
    settings = Settings(store=StoreSettings(max_days=90))
    outbox = Outbox(tmp_path, 128, may_use_memory=False)
    EventDispatcher(settings, Trip("van", "m", False), outbox, []).close(0, lambda: False)
    assert stored(tmp_path) == as_json(waiting + old * (not clock_is_set) + kept)
    assert (old[1].id.encode() in all_bytes(tmp_path)) != clock_is_set


def test_only_a_new_install_has_an_age_limit():
    assert load_settings(REPO / "systemd/settings.toml").store.max_days == 90
    assert Settings().store.max_days is None


@pytest.mark.parametrize(
    ("flags", "erased"),
    [
        (("--driver-id", "Zoë"), {0, 2}),
        (("--device", "bus-9"), {2, 3}),
        (("--driver", "Zoë", "--device", "bus-9"), {2}),
        (("--since", "2027-02-01", "--until", "2027-04-01"), {1, 2}),
        (("--all",), {0, 1, 2, 3}),
    ],
)
def test_erased_events_cannot_be_read_from_the_files_of_a_running_store(tmp_path, flags, erased):
    owners = [("van", "Zoë"), ("van", "Bo"), ("bus-9", "Zoë"), ("bus-9", None)]
    made = [at(f"2027-0{n + 1}-02T00:00Z", *owner)[0] for n, owner in enumerate(owners)]
    with closing(Outbox(tmp_path, 128, may_use_memory=False)) as outbox:
        outbox.append(made, publish=True)
        outbox.commit()
        said = command("erase", "--state-dir", tmp_path, *flags).stdout
        assert f"Erased {len(erased)} event" in said
        found = {n for n, record in enumerate(made) if record.id.encode() in all_bytes(tmp_path)}
        assert found == {0, 1, 2, 3} - erased
        later = checkpoint(outbox, Trip("van", "models", replay=False), [STATUS])
        assert drain(outbox) == as_json([made[n] for n in sorted(found)]) + later


def test_erase_reaches_the_ending_damaged_rows_and_damaged_files(tmp_path):
    trip = Trip("van", "models", replay=False)
    with closing(Outbox(tmp_path, 128, may_use_memory=False)) as outbox:
        outbox.append([trip.record(STATUS, "Annika") for _ in range(2)], publish=False)
        checkpoint(outbox, trip, [])
    execute(tmp_path, "UPDATE events SET record = substr(record, 2) WHERE position = 1")
    for name, content in (("a", all_bytes(tmp_path)), ("b", b"of somebody else")):
        (tmp_path / f"damaged-{name}").mkdir()
        (tmp_path / f"damaged-{name}/events.sqlite").write_bytes(content)
    erase, before = ("erase", "--state-dir", tmp_path, "--driver-id", "Annika"), all_bytes(tmp_path)
    assert "Would erase 2 events" in command(*erase, "--dry-run").stdout
    assert all_bytes(tmp_path) == before
    assert "damaged-a" in command(*erase).stdout
    Outbox(tmp_path, 128, may_use_memory=False).close()
    assert b"Annika" not in all_bytes(tmp_path)
    assert b"of somebody else" in all_bytes(tmp_path)


def test_erase_dates_the_events_from_before_a_clock_jump_by_those_after_it(tmp_path):
    events = [STATUS, StatusEvent(100, 100, "stopped")]
    store_records(tmp_path, dated(events, "2027-03-01T08:00Z", synced_from_s=50))
    command("erase", "--state-dir", tmp_path, "--until", "2027-03-01")
    assert len(stored(tmp_path)) == 2
    command("erase", "--state-dir", tmp_path, "--since", "2027-03-01")
    assert stored(tmp_path) == []


def test_erase_and_resend_do_nothing_unless_told_which(tmp_path):
    made = fill(tmp_path, 2, publish=False)
    for words in (("erase",), ("erase", "--driver-id", ""), ("resend",), ("resend", "--seq", "1")):
        command(*words, "--state-dir", tmp_path, ok=False)
    assert "no matching events" in refusal("resend", "--state-dir", tmp_path, "--trip", "nope")
    with closing(Outbox(tmp_path, 128, may_use_memory=False)) as outbox:
        assert (stored(tmp_path), outbox.backlog()) == (made, 0)


def test_a_running_service_takes_up_what_is_resent(tmp_path):
    sent, local = fill(tmp_path, 6), fill(tmp_path, 2, publish=False)
    with closing(Outbox(tmp_path, 128, may_use_memory=False)) as outbox:
        drain(outbox)
        for flags, expected in (
            (("--trip", sent[0]["trip"], "--seq", "2-4"), sent[1:4]),
            (("--unsent",), local),
        ):
            outbox.commit()
            command("resend", "--state-dir", tmp_path, *flags)
            outbox.commit()
            assert (outbox.backlog(), drain(outbox)) == (len(expected), expected)
