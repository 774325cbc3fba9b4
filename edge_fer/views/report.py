"""The trip report: one page, with no script and nothing to fetch."""

import tempfile
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from edge_fer.events.record import Record, rfc3339
from edge_fer.views.pages import TEMPLATES
from edge_fer.views.trips import KINDS, SEEN_WITHOUT_LABEL, Span, TripSummary, trips_of

# A timeline is this many steps wide however long the trip, so ten hours draw as fast as a minute.
_STEPS = 600
_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 28800)
_NAMES = {
    SEEN_WITHOUT_LABEL: "seen, no label",
    "dark": "too dark",
    "blocked": "lens blocked",
}


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes} min {rest:02} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} min"
    )


def _clock(seconds: float, with_hours: bool) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if with_hours else f"{minutes}:{rest:02}"


def _words(name: str) -> str:
    return _NAMES.get(name, name.replace("_", " "))


def _bars(spans: list[Span], trip: TripSummary, emphasise: bool) -> list[tuple[int, int, float]]:
    """(first step, steps, height). A step that is only partly filled is drawn partly high."""
    step_s = trip.length_s / _STEPS or 1.0
    filled = [0.0] * _STEPS
    for span in spans:
        start, end = ((time_s - trip.from_s) / step_s for time_s in span)
        for step in range(min(int(start), _STEPS - 1), min(int(end) + 1, _STEPS)):
            filled[step] += min(end, step + 1) - max(start, step)
    bars: list[tuple[int, int, float]] = []
    for step, share in enumerate(filled):
        if share > 1e-6:
            height = 1.0 if emphasise else max(round(share, 1), 0.2)
            if bars and bars[-1][2] == height and bars[-1][0] + bars[-1][1] == step:
                bars[-1] = (bars[-1][0], bars[-1][1] + 1, height)
            else:
                bars.append((step, 1, height))
    return bars


def _lanes(trip: TripSummary, kind: str) -> list[dict[str, Any]]:
    lanes = [
        {
            "name": _words(name),
            "seconds": sum(span.to_s - span.from_s for span in spans),
            "bars": _bars(spans, trip, emphasise=kind == "alert"),
        }
        for name, spans in trip.spans[kind].items()
    ]
    return sorted(lanes, key=lambda lane: -lane["seconds"])


def _view(trip: TripSummary) -> dict[str, Any]:
    first, last, length_s = trip.first, trip.last, trip.length_s
    # Date the trip from its end if the clock had been set by then: it may have jumped meanwhile.
    anchor = first if first.replay or not last.clock_synced else last
    began = datetime.fromisoformat(anchor.time.replace("Z", "+00:00"))
    if not first.replay:
        began -= timedelta(seconds=anchor.offset_s)
    tick_s = next((tick for tick in _TICKS_S if length_s / tick < 5), length_s / 4)
    ticks_s = [
        tick_s * n for n in range(int(trip.from_s / tick_s), int(last.offset_s / tick_s) + 1)
    ]
    with_hours = last.offset_s >= 3600
    return {
        "first": first,
        "status": trip.state.status,
        "driver_ids": list(trip.driver_ids),
        "began": began,
        "clock_synced": anchor.clock_synced,
        "length_s": length_s,
        "unseen_s": trip.total_s("unseen"),
        "groups": {kind: _lanes(trip, kind) for kind in KINDS},
        "ticks": [
            (100 * (time_s - trip.from_s) / (length_s or 1), _clock(time_s, with_hours))
            for time_s in ticks_s
            if time_s >= trip.from_s
        ],
        "alerts": [
            {
                "name": _words(start.alert),
                "cause": start.cause and _words(start.cause),
                "speed_kmh": start.speed_kmh,
                "at": _clock(span.from_s, with_hours),
                "seconds": span.to_s - span.from_s,
                "ended": "recovered" if ended_by is None else _words(ended_by),
            }
            for span, start, ended_by in trip.alerts
        ],
    }


def write_report(
    records: Iterable[Record], since: datetime | None, until: datetime | None, out: Path
) -> int:
    """Writes every trip that touches the period, whole, and returns how many."""
    count = 0

    def views() -> Iterator[dict[str, Any]]:
        nonlocal count
        for trip in trips_of(records):
            times = sorted((trip.first.time, trip.last.time))
            if (not since or times[1] >= rfc3339(since)) and (
                not until or times[0] < rfc3339(until)
            ):
                count += 1
                yield _view(trip)

    page = TEMPLATES.get_template("report.html").stream(
        trips=views(), duration=duration, steps=_STEPS
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        page.dump(f"{scratch}/page", encoding="utf-8")
        Path(scratch, "page").replace(out)
    return count
