"""Stores with made-up trips, for the report."""

import itertools
import random
from contextlib import closing
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from edge_fer.events.kinds import AlertEvent, EmotionEvent, StatusEvent
from edge_fer.events.record import rfc3339
from edge_fer.fleet.messages import Received
from edge_fer.fleet.store import FleetStore
from edge_fer.service.trip import Trip
from edge_fer.store.outbox import Outbox

LABELS = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")


def store_records(folder, records, publish=False):
    with closing(Outbox(folder, 1000, may_use_memory=False)) as outbox:
        outbox.append(records, publish)


def store_trip(folder, events, device="van-12"):
    trip = Trip(device, "shipped@0", replay=False)
    store_records(folder, [trip.record(event) for event in events])


def dated(events, began, device="van-12", driver=None, synced_from_s=0):
    """A trip's records. Its clock is a year slow until `synced_from_s`; None means never set."""
    trip, records = Trip(device, "shipped@0", replay=False), []
    for event in events:
        moment = datetime.fromisoformat(began.replace("Z", "+00:00"))
        moment += timedelta(seconds=event.offset_s)
        synced = synced_from_s is not None and event.offset_s >= synced_from_s
        moment -= timedelta(days=365 * (synced_from_s is not None and not synced))
        record = trip.record(event, driver)
        records.append(replace(record, time=rfc3339(moment), clock_synced=synced))
    return records


def emotion(time_s, label):
    return EmotionEvent(
        time_s + 0.5, time_s, label, None, 0.9, dict.fromkeys(LABELS, 0.017) | {label: 0.9}
    )


def one_minute(label="happiness"):
    return [
        StatusEvent(0.2, 0, "watching"),
        emotion(0, "neutral"),
        emotion(20, label),
        AlertEvent(31.5, 30, "yawn", "start", "1"),
        AlertEvent(34.4, 34, "yawn", "end", "1"),
        StatusEvent(47, 45, "cannot_see", "dark"),
        StatusEvent(60, 60, "stopped"),
    ]


def long_drive(hours=10, seed=0):
    rng, time_s, end_s = random.Random(seed), 0.0, 3600 * hours
    while time_s < end_s - 100:
        yield StatusEvent(time_s, time_s, "watching")
        for _ in range(rng.randrange(20, 200)):
            yield emotion(time_s, "neutral")
            time_s += rng.expovariate(1 / 20)
            yield emotion(time_s, rng.choice(["happiness"] * 6 + ["unknown", "surprise", "anger"]))
            time_s += 1 + rng.expovariate(1 / 3)
            if rng.random() < time_s / 400_000:
                alert = rng.choice(["yawn", "yawn", "looking_away", "microsleep"])
                yield AlertEvent(time_s, time_s - 1, alert, "start", str(time_s))
                yield AlertEvent(time_s + 2, time_s + 2, alert, "end", str(time_s))
                time_s += 2
            if time_s > end_s - 100:
                break
        yield StatusEvent(time_s, time_s, *rng.choice([("no_driver",), ("cannot_see", "glare")]))
        time_s = min(time_s + rng.uniform(30, 900), max(time_s, end_s))
    yield StatusEvent(time_s, time_s, "stopped", "interrupted")


def store_month(folder, hours_a_day):
    """A collector's store of 20 vehicles and 30 days. Van 13 has the only sleep, on the 17th."""
    count = 0
    with closing(FleetStore(folder)) as store:
        for day, van in itertools.product(range(1, 31), range(1, 21)):
            events = list(long_drive(hours_a_day, seed=100 * day + van))
            if (day, van) == (17, 13):
                events += closure(120, 4.5)
                events.sort(key=lambda event: event.offset_s)
            records = dated(events, f"2027-03-{day:02}T03:10Z", f"van-{van}", f"driver {van}")
            texts = (msgspec.json.encode(record).decode() for record in records)
            count += store.add(list(map(Received, records, texts)), [], 0).events
    return count


def closure(began_s, length_s):
    """The alerts that the eyes raise by staying closed for 3 s or more."""
    end_s = began_s + length_s

    def alert(name, offset_s, since_s, state, reason=None):
        return AlertEvent(
            offset_s, since_s, name, state, f"{name}{began_s}", reason, "eyes_closed", speed_kmh=88
        )

    events = [
        alert("microsleep", began_s + 1, began_s, "start"),
        alert("microsleep", began_s + 3, began_s + 3, "end", "sleep"),
        alert("sleep", began_s + 3, began_s, "start"),
        alert("sleep", end_s, end_s, "end"),
    ]
    if length_s > 6:
        events.insert(3, alert("unresponsive", began_s + 6, began_s, "start"))
        events.append(alert("unresponsive", end_s, end_s, "end"))
    return events
