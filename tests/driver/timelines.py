"""Made-up observations, and a way to play a timeline of (seconds, observation) to the policy."""

from msgspec.structs import replace

from edge_fer import DriverSettings
from edge_fer.driver.policy import Policy
from edge_fer.perception import visibility
from edge_fer.perception.expression.labels import LABELS
from edge_fer.perception.expression.vote import Expression
from edge_fer.perception.observation import Box, Observation
from edge_fer.perception.state.reader import Direction, Eye, Mouth

OPEN, LOWERED, SHUT = Eye(0.01, 0.3, 0, 0), Eye(0.2, 0.12, 0, 0), Eye(0.99, 0.0, 0, 0)
AT_REST = Mouth(0.0, 0.02)
ROAD = Direction(30, -10)  # The camera is at the mirror, so the resting head is turned.


def seen(emotion="neutral", score=0.9, eyes=OPEN, mouth=AT_REST, turn=0, drop=0, **more):
    """`turn` and `drop` are the head's, from the road. `glance` is the eyes' own (turn, drop)."""
    scores = {label: score if label == emotion else (1 - score) / 6 for label in LABELS}
    head = Direction(ROAD.yaw_deg + turn, ROAD.pitch_deg - drop)
    eye_turn, eye_drop = more.pop("glance", (0, 0))
    gaze = Direction(head.yaw_deg + eye_turn, head.pitch_deg - eye_drop)
    fields = {
        "time_s": 0.0,
        "visibility": visibility.WATCHING,
        "person": 1,
        "face": Box(200, 100, 130, 160),
        "head": head,
        "gaze": gaze if eyes and eyes.closed < 0.5 else None,
        **dict.fromkeys(("left_eye", "right_eye", "eyes"), eyes),
        "usual_opening": OPEN.opening,
        "mouth": mouth,
        "expression": Expression(emotion, more.pop("scores", scores), {}),
    }
    return Observation(**fields | more)


def unseen(why):
    return Observation(time_s=0.0, visibility=why)


CALM = seen()
CLOSED = seen(eyes=SHUT)
SMILE = seen("happiness", mouth=Mouth(0.0, 0.15))
LAUGH = seen("happiness", mouth=Mouth(0.05, 0.5))
YAWN = seen("anger", eyes=SHUT, mouth=Mouth(0.99, 0.7))
AWAY = seen(turn=-45)
DOWN = seen(eyes=SHUT, drop=40)  # Lowered eyes look closed.
SUNGLASSES = seen(eyes=None)
PROFILE = seen(eyes=None, mouth=None, turn=45, visibility=visibility.HEAD_TURNED, expression=None)
GONE, DARK = unseen(visibility.NO_DRIVER), unseen(visibility.DARK)
NO_FRAMES = None


def at(speed_kmh, *drive):
    return [(seconds, what and replace(what, speed_kmh=speed_kmh)) for seconds, what in drive]


def frames(drive, fps):
    frame, end_s = 0, 0.0
    for seconds, what in drive:
        end_s += seconds
        while frame / fps < end_s - 1e-9:
            if what is not NO_FRAMES:
                yield replace(what, time_s=frame / fps)
            frame += 1


def replay(drive, fps, remembered=None, **settings):
    policy = Policy(DriverSettings(**settings), remembered_pose=remembered)
    events = [event for now in frames(drive, fps) for event in policy.update(now)]
    end_s = sum(seconds for seconds, _ in drive)
    return events + policy.interrupt(end_s, end_s, visibility.Visibility("stopped"))


def alerts(events):
    """Each alert as (name, why it ended), in the order of their starts."""
    ends = {e.alert_id: e for e in events if e.type == "alert" and e.state == "end"}
    starts = (e for e in events if e.type == "alert" and e.state == "start")
    return [(start.alert, ends[start.alert_id].reason or "recovered") for start in starts]


def names(events):
    return [name for name, _ in alerts(events)]


def _only(events, alert, state):
    (event,) = (e for e in events if e.type == "alert" and (e.alert, e.state) == (alert, state))
    return event


def started(events, alert):
    return _only(events, alert, "start")


def ended(events, alert):
    return _only(events, alert, "end")


def statuses(events):
    said = [e.reason or e.status for e in events if e.type == "status"]
    return [status for index, status in enumerate(said) if said[index - 1 : index] != [status]]
