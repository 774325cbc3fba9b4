"""The events to send a second time, because a broker that crashed may have forgotten them.

Mosquitto acknowledges a message from memory, and saves it a few seconds later. So an event is
safe only once its connection has outlived that. If the connection or this service dies sooner, the
event is repeated, after those that wait: a link that keeps dropping then still makes progress.
"""

from collections import deque

from edge_fer.store.database import Note
from edge_fer.store.outbox import Entry, Outbox

SAVED_AFTER_S = 15.0  # three times the autosave_interval of the Mosquitto settings that we ship

Span = tuple[int, int]  # the first and last position in the store


def _covering(*spans: Span | None) -> Span | None:
    positions = [position for span in spans for position in span or ()]
    return (min(positions), max(positions)) if positions else None


class Repeats:
    """The recently sent events, which are sent again if the connection dies."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        name = "replay_unconfirmed" if outbox.replay else "unconfirmed"
        self._note: Note[Span | None] = Note(name, Span | None)
        noted = outbox.note(self._note)
        self._due = noted if noted and 0 < noted[0] <= noted[1] < 2**62 else None
        self._recent: deque[tuple[float, Span]] = deque()  # by the second of their sending

    @property
    def any_due(self) -> bool:
        return self._due is not None

    def sent(self, entry: Entry, now_s: float) -> None:
        """Notes a sent event. Call it before marking the event as sent, so both commit together."""
        if entry.position is None:
            return
        span, second_s = (entry.position, entry.position), now_s // 1 + 1
        if self._recent and self._recent[-1][0] == second_s:
            span = _covering(span, self._recent.pop()[1]) or span
        self._recent.append((second_s, span))
        self._store()

    def confirm(self, heard_s: float) -> None:
        """Notes that the broker was alive at `heard_s`, so it has saved the older events."""
        while self._recent and self._recent[0][0] + SAVED_AFTER_S <= heard_s:
            self._recent.popleft()
            self._store()

    def connection_lost(self) -> None:
        self._due = self._unconfirmed()
        self._recent.clear()

    def take(self, now_s: float) -> Entry | None:
        if self._due is None:
            return None
        entry = self._outbox.sent_between(*self._due)
        if entry is None or entry.position is None:
            self._due = None
            self._store()
            return None
        self._due = (entry.position + 1, self._due[1]) if entry.position < self._due[1] else None
        self.sent(entry, now_s)
        return entry

    def _unconfirmed(self) -> Span | None:
        return _covering(self._due, *(span for _, span in self._recent))

    def _store(self) -> None:
        self._outbox.set_note(self._note, self._unconfirmed())
