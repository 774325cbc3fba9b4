"""The usual way to do this job: two thresholds on MediaPipe's refined landmarks."""

import math

from edge_fer.arrays import Image
from edge_fer.events.kinds import Alert, AlertEvent, Event
from edge_fer.perception.face.package import open_face_mesh
from edge_fer.perception.face.window import to_rgb

# Both were picked on 63 real clips, the labelled drives among them.
_CLOSED_BELOW, _CLOSED_S = 0.15, 1.0  # eye aspect ratio (Soukupová and Čech 2016)
_YAWN_ABOVE, _YAWN_S = 0.3, 1.5  # lip gap over the mouth's width
_HOLDS_S: dict[Alert, float] = {"microsleep": _CLOSED_S, "yawn": _YAWN_S}
# Pairs of landmarks: the width first, then the gaps across it.
_EYES = (((33, 133), (160, 144), (158, 153)), ((362, 263), (385, 380), (387, 373)))
_MOUTH = ((61, 291), (13, 14))


class PlainScript:
    """The baseline for `evaluate`. It detects closed eyes and yawns, but not looking away."""

    def __init__(self) -> None:
        self._mesh = open_face_mesh(stills=False, faces=1, refined=True)
        self._since_s: dict[Alert, float] = {}
        self._raised: set[Alert] = set()

    def step(self, frame_bgr: Image, time_s: float) -> list[Event]:
        faces = self._mesh.process(to_rgb(frame_bgr)).multi_face_landmarks
        if not faces:
            return self.stop(time_s)
        height, width = frame_bgr.shape[:2]

        def ratio(pairs: tuple[tuple[int, int], ...]) -> float:
            ends = ([faces[0].landmark[number] for number in pair] for pair in pairs)
            across, *gaps = (math.hypot((a.x - b.x) * width, (a.y - b.y) * height) for a, b in ends)
            return sum(gaps) / len(gaps) / across

        closed = sum(map(ratio, _EYES)) / 2 < _CLOSED_BELOW
        return [
            *self._follow("microsleep", closed, time_s),
            *self._follow("yawn", ratio(_MOUTH) > _YAWN_ABOVE, time_s),
        ]

    def stop(self, time_s: float) -> list[Event]:
        return [event for alert in _HOLDS_S for event in self._follow(alert, False, time_s)]

    def _follow(self, alert: Alert, holds: bool, time_s: float) -> list[Event]:
        since_s = self._since_s.pop(alert, time_s)
        alert_id = f"{alert} {since_s}"
        if holds:
            self._since_s[alert] = since_s
            if alert not in self._raised and round(time_s - since_s, 6) >= _HOLDS_S[alert]:
                self._raised.add(alert)
                return [AlertEvent(time_s, since_s, alert, "start", alert_id)]
        elif alert in self._raised:
            self._raised.remove(alert)
            return [AlertEvent(time_s, time_s, alert, "end", alert_id)]
        return []
