"""Which waiting event to send next, and what a refusal means. It is handed the time.

A broker that refuses one event looks, at first, like one that refuses them all. So the oldest is
tried several times, and then another event is. Only when that is accepted, and the oldest is
refused yet again, is it set aside. While all are refused, all wait, in order.

The other event is the last that was accepted, since a repeat cannot disturb the order. If there is
none, or the complaint is about the content, the events behind the oldest are tried.
"""

import logging

from edge_fer.events.record import readable_record
from edge_fer.outputs.mqtt.broker import Refusal
from edge_fer.store.outbox import Entry, Outbox

log = logging.getLogger(__name__)

TRIES = 5
FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 15.0
# To get past a long run of refused events, look at each of the first few, then twice as far.
_SINGLE_STEPS = 8


class Backlog:
    """Chooses the next waiting event to send, and sets aside one that the broker keeps refusing."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._tries = 0  # refusals of the oldest event
        self._last_accepted: int | None = None  # its position
        self._repeating = False  # that one is being tried in place of the oldest
        self._skip = 0  # or else how far behind the oldest we are looking
        self._overtaken = 0  # how many of the oldest events an accepted one has passed
        self._is_last_try = False
        self._last_refused: bytes | None = None
        self.resume_s = 0.0
        self.refusal: Refusal | None = None  # while events are held up

    def next(self, now_s: float) -> Entry | None:
        if self._repeating and (position := self._last_accepted) is not None:
            entry = self._outbox.sent_between(position, position)
            if entry and readable_record(entry.text):
                return entry
            self._repeating, self._last_accepted = False, None
        while now_s >= self.resume_s:
            entry = self._outbox.waiting(self._skip)
            if entry is None:
                self._skip = self._overtaken = 0
                self._oldest_is_gone()
                return None
            if self._skip and entry.text == self._last_refused:  # There is none further back.
                self._pause(now_s)
            elif readable_record(entry.text):
                return entry
            else:
                self._set_aside(entry, "it is damaged")
        return None

    def accepted(self, entry: Entry, now_s: float) -> None:
        if not self._repeating:
            self._outbox.mark_sent(entry)
            self._last_accepted = entry.position
        if self._repeating or self._skip:
            self._overtaken = max(self._overtaken, self._skip)
            self._repeating, self._skip, self._is_last_try = False, 0, True
            self.resume_s = now_s + FIRST_PAUSE_S  # in case this event used up a quota
        else:
            self._oldest_is_gone()

    def refused(self, entry: Entry, refusal: Refusal, now_s: float) -> None:
        self.refusal, self._last_refused = refusal, entry.text
        if self._repeating:
            self._repeating = False
            self._pause(now_s)
        elif self._skip:
            self._look_further(now_s)
        elif self._is_last_try or (self._overtaken and refusal.is_about_content):
            self._set_aside(entry, f"the broker refuses it ({refusal.words})")
        else:
            self._tries = TRIES if refusal.certain else self._tries + 1
            if self._tries < TRIES:
                self._pause(now_s)
            elif self._last_accepted is None or refusal.is_about_content:
                self._skip = 1
            else:
                self._repeating = True

    def _look_further(self, now_s: float) -> None:
        # It costs data while everything is refused, so it is not done after every try.
        if self._tries % TRIES == 0:
            self._skip += 1 if self._skip < _SINGLE_STEPS else self._skip
        else:
            self._pause(now_s)

    def _pause(self, now_s: float) -> None:
        doublings = 1 if self.refusal and self.refusal.certain else min(self._tries - 1, 10)
        self._skip = 0
        self.resume_s = now_s + min(FIRST_PAUSE_S * 2**doublings, _LONGEST_PAUSE_S)

    def _set_aside(self, entry: Entry, why: str) -> None:
        log.warning(
            "an event is set aside, because %s; it stays in the store, for `resend --unsent`", why
        )
        self._outbox.mark_set_aside(entry)
        if self._skip == 0:
            self._oldest_is_gone()

    def _oldest_is_gone(self) -> None:
        self._tries, self._is_last_try, self.refusal = 0, False, None
        self._overtaken = max(self._overtaken - 1, 0)
