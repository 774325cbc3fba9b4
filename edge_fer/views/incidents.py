"""A trip's alerts as a person counts them: one for each thing that happened."""

from collections.abc import Iterable
from dataclasses import dataclass

from edge_fer.events.record import AlertRecord

UNRESPONSIVE_SLEEP = "unresponsive_sleep"
# The worst first. An alert from a later release comes after these.
SEVERITY = (
    *(UNRESPONSIVE_SLEEP, "unresponsive", "sleep", "microsleep"),
    *("drowsy", "distracted", "looking_away", "yawn"),
)
STILL_OPEN = "still open"


@dataclass
class Incident:
    """One dangerous episode in a report, which may have raised several alerts."""

    name: str
    from_s: float
    to_s: float
    record: AlertRecord  # its start, or its end if the start is not stored
    ended_by: str | None  # None if the driver recovered
    length_known: bool = True

    @property
    def seconds(self) -> float:
        return self.to_s - self.from_s


def rank_of(name: str) -> int:
    return SEVERITY.index(name) if name in SEVERITY else len(SEVERITY)


def _paired(records: Iterable[AlertRecord], end_s: float) -> list[Incident]:
    found: dict[str, Incident] = {}
    for record in records:
        time_s, known = record.began_s, found.get(record.alert_id)
        if record.state == "start":
            started = Incident(record.alert, time_s, max(time_s, end_s), record, STILL_OPEN)
            found.setdefault(record.alert_id, started)
        elif known is None:
            from_s = time_s - max(record.duration_s or 0, 0)
            found[record.alert_id] = Incident(
                record.alert, from_s, time_s, record, record.reason, record.duration_s is not None
            )
        elif known.ended_by == STILL_OPEN:
            known.to_s, known.ended_by = max(time_s, known.from_s), record.reason
    return sorted(found.values(), key=lambda incident: incident.from_s)


def _stage(incident: Incident) -> str | None:
    """What it says of a closure of the eyes that went on to be a sleep, if it is part of one."""
    if incident.name == "sleep" or (incident.name, incident.ended_by) == ("microsleep", "sleep"):
        return "sleep"
    if (incident.name, incident.record.cause) == ("unresponsive", "eyes_closed"):
        return UNRESPONSIVE_SLEEP
    return None


def incidents_of(records: Iterable[AlertRecord], end_s: float) -> list[Incident]:
    """Groups alerts into incidents. One eye closure counts once, as its most serious alert."""
    incidents: list[Incident] = []
    closure = None
    for incident in _paired(records, end_s):
        if (stage := _stage(incident)) is None:
            incidents.append(incident)
        elif closure and incident.from_s <= closure.to_s and incident.name != "microsleep":
            closure.name = min(closure.name, stage, key=rank_of)
            if incident.to_s >= closure.to_s:
                closure.to_s, closure.ended_by = incident.to_s, incident.ended_by
        else:
            closure, incident.name = incident, stage
            incidents.append(closure)
    return incidents
