"""Which waiting event to send next, and what a refusal means. It is handed the time.

A broker that refuses one event looks, at first, like one that refuses them all. So the oldest is
tried several times, and then the events behind it are. Only when one of those is accepted, and the
oldest is refused yet again, is that one set aside. While all are refused, all wait, in order.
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
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._tries = 0  # refusals of the oldest event
        self._skip = 0  # how far behind the oldest event we are looking
        self._overtaken = 0  # how many of the oldest events an accepted one has passed
        self._just_overtaken = False
        self._last_refused: bytes | None = None
        self.resume_s = 0.0
        self.refusal: Refusal | None = None  # while events are held up

    def next(self, now_s: float) -> Entry | None:
        while now_s >= self.resume_s:
            entry = self._outbox.waiting(self._skip)
            if entry is None:
                self._tries = self._skip = self._overtaken = 0
                self.refusal = None
                return None
            if self._skip and entry.text == self._last_refused:  # There is none further back.
                self._pause(now_s)
            elif readable_record(entry.text):
                return entry
            else:
                self._set_aside(entry, "it is damaged")
        return None

    def accepted(self, entry: Entry, now_s: float) -> None:
        self._outbox.mark_sent(entry)
        if self._skip:
            # A pause before the last try, in case this event used up a quota.
            self._overtaken, self._just_overtaken, self._skip = self._skip, True, 0
            self.resume_s = now_s + FIRST_PAUSE_S
        else:
            self._oldest_is_gone()

    def refused(self, entry: Entry, refusal: Refusal, now_s: float) -> None:
        self.refusal, self._last_refused = refusal, entry.text
        if self._skip == 0:
            had_its_tries = self._tries >= TRIES and self._just_overtaken
            self._just_overtaken = False
            if had_its_tries or (self._overtaken and refusal.is_about_content):
                self._set_aside(entry, f"the broker refuses it ({refusal.words})")
                return
            self._tries = TRIES if refusal.certain else self._tries + 1
        # Looking far back costs data while everything is refused, so it is not done every time.
        if self._tries >= TRIES and (self._skip == 0 or self._tries % TRIES == 0):
            self._skip += 1 if self._skip < _SINGLE_STEPS else self._skip
        else:
            self._pause(now_s)

    def _pause(self, now_s: float) -> None:
        doublings = 1 if self.refusal and self.refusal.certain else min(self._tries - 1, 10)
        self._skip = 0
        self.resume_s = now_s + min(FIRST_PAUSE_S * 2**doublings, _LONGEST_PAUSE_S)

    def _set_aside(self, entry: Entry, why: str) -> None:
        log.warning("an event is set aside, because %s; it stays in the store", why)
        self._outbox.mark_set_aside(entry)
        if self._skip == 0:
            self._oldest_is_gone()

    def _oldest_is_gone(self) -> None:
        self._tries, self._overtaken, self.refusal = 0, max(self._overtaken - 1, 0), None
        self._just_overtaken = False
