"""Stores with made-up trips, for the report."""

import random
from contextlib import closing

from edge_fer.events.kinds import AlertEvent, EmotionEvent, StatusEvent
from edge_fer.service.trip import Trip
from edge_fer.store.outbox import Outbox


def store_trip(folder, events, device="van-12"):
    trip = Trip(device, "shipped@0", replay=False)
    with closing(Outbox(folder, 1000, may_use_memory=False)) as outbox:
        outbox.append((trip.record(event) for event in events), publish=False)
        outbox.commit()


def emotion(time_s, label):
    return EmotionEvent(time_s + 0.5, time_s, label, None, 0.9, {label: 0.9})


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


def ten_hours():
    rng, time_s = random.Random(0), 0.0
    while time_s < 35_900:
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
            if time_s > 35_900:
                break
        yield StatusEvent(time_s, time_s, *rng.choice([("no_driver",), ("cannot_see", "glare")]))
        time_s = min(time_s + rng.uniform(30, 900), max(time_s, 36_000))
    yield StatusEvent(time_s, time_s, "stopped", "interrupted")
