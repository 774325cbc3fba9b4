"""Formats records as readable text."""

from edge_fer.events.record import AlertRecord, EmotionRecord, Record, StatusRecord


def printable(text: str) -> str:
    """Escapes control characters, so that text from another machine cannot disturb a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def describe(record: Record) -> str:
    """What happened, in a few words."""
    notes: list[str | None] = []
    if isinstance(record, EmotionRecord):
        words, notes = record.emotion, [f"{record.confidence:.0%}"]
    elif isinstance(record, StatusRecord):
        learning = record.status == "watching" and not record.pose_ready
        words = record.status
        notes = [record.reason, *record.limits, "learning the resting pose" if learning else None]
    elif isinstance(record, AlertRecord):
        words = f"{record.alert} {record.state}s"
        if record.duration_s is not None:
            words += f" after {record.duration_s:.1f} s"
        notes = [record.cause if record.state == "start" else record.reason]
    else:
        words = "an event from a newer release"
    return f"{words} ({', '.join(filter(None, notes))})" if any(notes) else words


def readable_line(record: Record, with_device: bool = False) -> str:
    """The time, the seconds into the trip, what happened, when it began, and the circumstances."""
    parts = [describe(record)]
    if not isinstance(record, AlertRecord) or record.state != "end":
        parts.append(f"began at {record.began_s:.1f} s")
    elif record.duration_s is not None:  # An end's `began_s` is when the thing stopped.
        parts.append(f"began at {max(record.began_s - record.duration_s, 0):.1f} s")
    if record.speed_kmh is not None:
        parts.append(f"{record.speed_kmh:.0f} km/h")
    if record.driver_id is not None:
        parts.append(f"driver {record.driver_id}")
    line = f"{record.time[:19]}Z {record.offset_s:8.1f} s  {record.type:7}  {', '.join(parts)}"
    line += f", on {record.device}" * with_device + "  [replay]" * record.replay
    return printable(line)
