"""What the monitor makes of the driver, in words for the preview and the overlay."""

from collections.abc import Mapping

from edge_fer.driver.monitor import Snapshot
from edge_fer.driver.thresholds import DriverSettings
from edge_fer.perception.observation import Observation
from edge_fer.perception.state.reader import YAWN_ABOVE, Direction

Rows = list[tuple[str, str]]

_STATUSES = {
    "watching": "Watching the driver",
    "no_driver": "No driver in view",
    "cannot_see": "Cannot see the driver",
    "camera_lost": "The camera is lost",
}
_LIMITS = {
    "eyes_hidden": "Eyes hidden: sleep cannot be seen",
    "mouth_hidden": "Mouth hidden: yawns cannot be seen",
    "seat_unsure": "Seat unsure: this may be a passenger",
}
_CAUSES = {
    "eyes_closed": "the eyes are closed",
    "yawns": "several yawns",
    "head_down": "the head or the gaze is down",
    "head_aside": "the head or the gaze is to one side",
    "no_face": "no face is in view",
}


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def direction_in_words(direction: Direction | None, unit: str = "°") -> str:
    if direction is None:
        return "unknown"
    yaw_deg, pitch_deg = map(round, direction)
    side, way = "left" if yaw_deg >= 0 else "right", "up" if pitch_deg >= 0 else "down"
    return f"{abs(yaw_deg)}{unit} {side}, {abs(pitch_deg)}{unit} {way}"


def eyes_in_words(seen: Observation) -> str:
    if seen.eyes is None:
        return "hidden"
    return "closed" if seen.eyes.is_closed else "open"


def lids_in_words(seen: Observation) -> str:
    """How far the lids are open, against this driver's own open eyes."""
    if seen.eyes is None:
        return "unknown"
    if not seen.usual_opening:
        return "learning"
    return f"{seen.eyes.opening / seen.usual_opening:.0%} of usual"


def mouth_in_words(seen: Observation) -> str:
    if seen.mouth is None:
        return "hidden"
    return "yawning" if seen.mouth.yawn > YAWN_ABOVE else "not yawning"


def status_line(now: Snapshot) -> str:
    if now.status is None:
        return "Starting"
    status, reason = now.status
    words = _STATUSES.get(status, _spaced(status).capitalize())
    return f"{words}: {_spaced(reason)}" if reason else words


def alert_lines(now: Snapshot, causes: Mapping[str, str | None]) -> list[str]:
    """The newest first. `causes` holds the cause with which each alert last started."""
    lines = []
    for alert in reversed(now.alerts):
        why = _CAUSES.get(causes.get(alert) or "")
        if alert == "distracted":  # These two add up the recent past.
            why = "many glances away from the road"
        elif alert == "drowsy" and causes.get(alert) == "eyes_closed":
            why = "the eyes have often been closed"
        name = _spaced(alert).capitalize()
        lines.append(f"{name}: {why}" if why and alert != "yawn" else name)
    return lines


def limit_lines(now: Snapshot) -> list[str]:
    return [_LIMITS[limit] for limit in now.limits]


def driver_rows(now: Snapshot, settings: DriverSettings) -> Rows:
    """The readings behind the alerts. The rows stay the same, so that the page does not jump."""
    seen, rest = now.observation, now.resting_pose
    head = None if seen is None else seen.head
    if seen is None or head is None:
        eyes = lids = mouth = "unknown"
    else:
        eyes, lids, mouth = eyes_in_words(seen), lids_in_words(seen), mouth_in_words(seen)
    turned = head and rest and Direction(head[0] - rest[0], head[1] - rest[1])
    return [
        ("Eyes", eyes),
        ("Lids", lids),
        ("Mouth", mouth),
        ("Gaze", direction_in_words(seen.gaze if seen else None)),
        ("Head", direction_in_words(head)),
        ("Resting pose", direction_in_words(rest) if rest else "learning"),
        ("Head from rest", direction_in_words(turned)),
        ("Glance limits", f"{settings.away_yaw_deg:g}° aside, {settings.away_down_deg:g}° down"),
    ]


def expression_rows(now: Snapshot) -> Rows:
    """The settled expression, then this frame's scores and each voter's vote."""
    seen, rows = now.observation, [("Settled", now.emotion or "unknown")]
    if seen is not None and (expression := seen.expression) is not None:
        rows += [(label.capitalize(), f"{score:.0%}") for label, score in expression.scores.items()]
        rows += [
            (f"{_spaced(voter).capitalize()} votes", "hidden" if voter in seen.hidden else label)
            for voter, label in expression.votes.items()
        ]
    return rows
