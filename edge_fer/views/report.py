"""The report on one trip or a fleet's: one page, with no script and nothing to fetch."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Any

import numpy as np

from edge_fer.fleet.vehicles import Vehicle, problems, read_vehicles
from edge_fer.store.history import Selection, read_pages
from edge_fer.views.incidents import SEVERITY, Incident, rank_of
from edge_fer.views.pages import TEMPLATES
from edge_fer.views.timeline import ANOTHER_DRIVER, KINDS, SEEN_WITHOUT_LABEL, Lane, Timeline
from edge_fer.views.trips import trips_of

# A timeline is this many steps wide however long the trip, and fewer on a page of many trips.
_STEPS, _FEWER_STEPS, _MANY_TRIPS = 600, 150, 50
_HEIGHT = 9
_TICKS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 28800)
_GRAVE_RANK = rank_of("microsleep")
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


def _into_trip(seconds: float, with_hours: bool) -> str:
    minutes, rest = divmod(max(int(seconds), 0), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if with_hours else f"{minutes}:{rest:02}"


def _words(name: str) -> str:
    return _NAMES.get(name, name.replace("_", " "))


def _outline(lane: Lane, timeline: Timeline, steps: int) -> str:
    """An SVG path. A step that is only partly filled is drawn partly high, unless by an alert."""
    step_s = timeline.length_s / steps or 1.0
    shares = np.diff(lane.seconds_before(timeline.from_s + step_s * np.arange(steps + 1))) / step_s
    heights = np.where(shares > 1e-6, np.clip(np.rint(shares * _HEIGHT), 2, _HEIGHT), 0)
    if lane.kind == "alert":
        starts = ((lane.spans_s[:, 0] - timeline.from_s) / step_s).astype(int)
        least = np.arange(max(steps // 200, 1))  # wide enough to be seen on a phone
        heights[np.minimum(starts[:, None] + least, steps - 1)] = _HEIGHT
        heights[heights > 0] = _HEIGHT
    changes = np.flatnonzero(np.diff(heights, prepend=0))
    tops = (_HEIGHT - heights[changes]).astype(int)
    corners = "".join(map("H{}V{}".format, changes.tolist(), tops.tolist()))
    last_corner = f"H{steps}V{_HEIGHT}" if heights[-1] else ""
    return f"M0 {_HEIGHT}{corners}{last_corner}z"


class _TripView:
    """What the template shows of one trip."""

    def __init__(self, timeline: Timeline, zone: tzinfo, steps: int) -> None:
        self.timeline, self._zone, self._steps = timeline, zone, steps
        self.trip = trip = timeline.trip
        rounded = (trip.began + timedelta(seconds=0.5)).replace(microsecond=0)
        self._began = rounded.astimezone(timezone.utc)
        self.began = self._began.astimezone(zone)
        self.driver_ids = [name for name in trip.driver_ids if name is not None]
        unseen = {lane.name: lane.seconds for lane in timeline.lanes if lane.kind == "unseen"}
        self.length_s = timeline.length_s - unseen.pop(ANOTHER_DRIVER, 0.0)
        self.unseen_s = sum(unseen.values())
        self.worst = min(timeline.incidents, key=_gravity, default=None)

    def ranking(self) -> tuple[Any, ...]:
        """By its worst alert, then how many it has of that kind, then that one's length."""
        if self.worst is None:
            return (len(SEVERITY) + 1, 0, -self.unseen_s)
        rank, length = _gravity(self.worst)
        return (rank, -sum(i.name == self.worst.name for i in self.timeline.incidents), length)

    def moment(self, offset_s: float) -> datetime:
        return (self._began + timedelta(seconds=offset_s)).astimezone(self._zone)

    def into_trip(self, offset_s: float) -> str:
        return _into_trip(offset_s, self.timeline.to_s >= 3600)

    def groups(self) -> dict[str, list[tuple[Lane, str]]]:
        timeline = self.timeline
        drawn = [(lane, _outline(lane, timeline, self._steps)) for lane in timeline.lanes]
        return {kind: [pair for pair in drawn if pair[0].kind == kind] for kind in KINDS}

    def ticks(self) -> list[tuple[float, str]]:
        """Per cent along the axis, and a label: the time of day, or for a short trip its own."""
        from_s, length_s = self.timeline.from_s, self.timeline.length_s
        tick_s = next((tick for tick in _TICKS_S if length_s / tick < 5), length_s / 4)
        of_day = tick_s >= 60 and not self.trip.sample.replay
        start = self.moment(from_s)
        phase_s = 3600 * start.hour + 60 * start.minute + start.second if of_day else from_s
        ticks = []
        for along_s in np.arange(-phase_s % tick_s, 0.88 * length_s, tick_s).tolist():
            time_s = from_s + along_s
            label = f"{self.moment(time_s):%H:%M}" if of_day else self.into_trip(time_s)
            ticks.append((100 * along_s / length_s, label))
        return ticks


def _gravity(incident: Incident) -> tuple[int, float]:
    return rank_of(incident.name), -incident.seconds


def _totals(trips: Sequence[_TripView]) -> dict[str, Any]:
    alerts = Counter(incident.name for view in trips for incident in view.timeline.incidents)
    return {
        "devices": len({view.trip.sample.device for view in trips}),
        "length_s": sum(view.length_s for view in trips),
        "unseen_s": sum(view.unseen_s for view in trips),
        "alerts": sorted(alerts.items(), key=lambda pair: rank_of(pair[0])),
    }


def _troubles(vehicle: Vehicle) -> list[str]:
    missing = sum(gap.last - gap.first + 1 for gap in vehicle.gaps)
    found = [f"{missing} events have not arrived"] if missing else []
    return found + (problems(vehicle.health) if vehicle.health else [])


def write_report(
    state_dir: Path, selection: Selection, out: Path, zone: tzinfo = timezone.utc
) -> int:
    """Writes every trip that touches the period, whole, and returns how many."""
    vehicles = read_vehicles(state_dir, selection.devices)
    healths = [vehicle.health for vehicle in vehicles if vehicle.health]
    pages = read_pages(state_dir, Selection(devices=selection.devices))
    since, until, now = selection.since, selection.until, datetime.now(timezone.utc)
    stored = trips_of(pages, healths, selection.drivers)
    kept = [trip for trip in stored if trip.touches(since, until, now)]
    steps = _STEPS if len(kept) <= _MANY_TRIPS else _FEWER_STEPS
    trips = sorted((_TripView(Timeline(trip), zone, steps) for trip in kept), key=_TripView.ranking)
    period = (
        since or min((view.began for view in trips), default=None),
        until or max((trip.ended for trip in kept), default=None),
    )
    page = TEMPLATES.get_template("report.html").stream(
        trips=trips,
        selection=selection,
        period=[moment and moment.astimezone(zone) for moment in period],
        zone=zone,
        totals=_totals(trips),
        troubled=[(v, troubles) for v in vehicles if (troubles := _troubles(v))],
        is_grave=lambda name: rank_of(name) <= _GRAVE_RANK,
        duration=duration,
        words=_words,
        view_box=f"0 0 {steps} {_HEIGHT}",
    )
    page.enable_buffering(1000)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        page.dump(f"{scratch}/page", encoding="utf-8")
        Path(scratch, "page").replace(out)
    return len(trips)
