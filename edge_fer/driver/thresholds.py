"""Every timer and threshold of the alert policy, each with its source.

"Euro NCAP" means its Driver Engagement protocol, as third parties summarise it. "Ours" means our
own judgement, checked on the labelled videos of drivers.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from edge_fer.errors import SettingsError
from edge_fer.perception.face.seat import SeatSetting, seat_from

Seconds = Annotated[float, Meta(gt=0, le=3600)]
Share = Annotated[float, Meta(gt=0, le=1)]
Degrees = Annotated[float, Meta(gt=0, le=90)]


class DriverSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings of a `Monitor`: where the driver sits, and the thresholds of the alerts.

    They are the keys of `[driver]` in the settings file, and docs/driver-state.md explains each. A
    bad value raises `SettingsError`.
    """

    seat: SeatSetting = "any"
    emotion: bool = True
    min_confidence: Share = 0.6  # ours
    emotion_hold_s: Seconds = 0.4  # ours
    no_driver_s: Seconds = 0.5  # ours
    cannot_see_s: Seconds = 2.0  # ours
    microsleep_s: Seconds = 1.0  # Euro NCAP
    sleep_s: Seconds = 3.0  # Euro NCAP
    unresponsive_s: Seconds = 6.0  # Euro NCAP
    drowsy_share: Share = 0.15  # PERCLOS; untuned
    drowsy_window_s: Seconds = 60.0  # PERCLOS
    drowsy_yawns: Annotated[int, Meta(gt=0)] = 3  # untuned
    drowsy_yawns_window_s: Seconds = 300.0  # untuned
    yawn_s: Seconds = 1.5  # ours
    yawn_gap: Share = 0.25  # between the lips, in eye distances; ours
    looking_away_s: Seconds = 3.0  # Euro NCAP
    look_back_s: Seconds = 3.0  # Euro NCAP
    distracted_s: Seconds = 10.0  # Euro NCAP
    distracted_window_s: Seconds = 30.0  # Euro NCAP
    away_yaw_deg: Degrees = 25.0  # near openpilot's
    away_down_deg: Degrees = 20.0  # near openpilot's
    gaze: Literal["off", "down", "all"] = "down"  # which glances of the eyes alone count; ours

    def __post_init__(self) -> None:
        seat_from(self.seat)
        # msgspec checks what it decodes from a file, but not what is passed in Python.
        for name, kind in DriverSettings.__annotations__.items():
            value = getattr(self, name)
            try:
                msgspec.convert(value.item() if hasattr(value, "item") else value, kind)
            except msgspec.ValidationError as error:
                wanted = str(error).replace("`", "").lower()
                raise SettingsError(f"driver.{name} is {value!r}: {wanted}; change it") from None
        for shorter, longer in (
            ("microsleep_s", "sleep_s"),
            ("distracted_s", "distracted_window_s"),
        ):
            if getattr(self, shorter) >= getattr(self, longer):
                raise SettingsError(
                    f"driver.{shorter} must be less than driver.{longer}; change one"
                )


# Eyes. All ours.
REOPEN_S = 0.2  # a misread frame or two does not end a closure
STILL_CLOSED_ABOVE = 0.3  # hysteresis on the probability that the eyes are closed
SURELY_CLOSED_ABOVE = 0.95  # lowered eyes read this closed only past the next share of a look down
DEEP_SHARE = 1.5
BLINK_S = 0.5  # shorter closures are blinks, which PERCLOS leaves out

# Mouth. All ours.
YAWN_OPEN_SHARE = 0.8  # of `yawn_gap`: a yawn lasts while the mouth is this far open
YAWN_SURE = 0.95  # the probability from which a mouth has a yawn's shape
YAWN_PEAK_S = 1.0  # it must have that shape for this long
YAWN_WAVER_S = 0.4  # once it is alerted, it may close for this long
YAWN_AFTERMATH_S = 1.5  # the face takes about this long to relax

# Glances. All ours.
LOOK_BACK_S = 0.3  # a head that sweeps past the road has not looked at it
DROPPED_S = 1.0  # a look aside becomes a look down when the head has been down this long
LOWERED_SHARE = 0.6  # of `away_down_deg`: from here, lowered eyes may look closed
# The camera sees a driver who leans toward it from another angle, so the limit for a turn grows
# with the face's size, up to this factor.
MAX_LEAN = 1.4
TURNING_SHARE = 0.75  # of either limit: a face that is lost beyond this has turned out of view
TURNING_S = 0.45  # at any time in this last stretch, since the very last pose is often misread
SWING_SHARE = 0.4  # so has one that swung aside by this much in it: a quick turn blurs the face
SINKING_HEIGHTS, SINKING_S = 0.5, 1.0  # and one that sank this much of its height in this time
GAZE_SHARE = 1.3  # of either limit: gaze is less exact than the head, so it must go further
# Eyes that look down lower their lids. With the lids up, the head may only have sagged, and must
# drop by this share of its limit.
SAGGED_SHARE = 1.6
EYES_OPEN_PITCH_S = 1.5  # the head's pitch with the lids up is averaged over this long

# The resting pose. All ours.
POSE_READY_S = 3.0
POSE_READY_FOR_DROP_S = 1.0  # a collapse cannot wait for the full estimate
POSE_MEMORY_S = 120.0
NEW_POSE_FACTOR = 3.0  # a new pose must be held this many times as long as the old one was
NEW_POSE_MAX_S = 300.0
HIGHER_POSE_MIN_S = 10.0  # a head that is thrown back would make the road a look down
FIRST_ESTIMATE_S = 60.0  # a pose held for less than this gives way to the remembered one
REMEMBERED_POSE_S = 2.0  # once that has been held this long, which is short of an alert

# Time that is not seen. All ours.
FORGET_S = 3.0  # a closure, yawn or glance that has no alert yet is forgotten
TURNED_AWAY_S = 10.0  # a face that turned out of view is taken to be still there
# An alert that nothing confirms or refutes ends, with the reason.
UNCONFIRMED_S = {"yawn": 2.0, "microsleep": 30.0, "sleep": 30.0}
OTHER_UNCONFIRMED_S = 10.0
# A wait for a frame is unseen time if it is unusual and over the first, or is over the second.
MIN_GAP_S, MAX_GAP_S = 0.45, 1.5

# Speed. GPS drifts by a few km/h at a standstill.
MIN_SPEED_KMH = 10.0
STANDSTILL_KMH = 3.0
EMPTY_AT_STANDSTILL_S = 5.0

# Status. Euro NCAP wants a limit to be told within 10 s.
WATCHING_S = 0.2
LIMIT_S, LIMIT_OVER_S = 4.0, 2.0

# Emotion. All ours.
EMOTION_SMOOTHING_S = 0.25
EMOTION_RELEASE_SHARE = 0.6  # of `min_confidence`: a label stays until its score falls to this
EMOTION_LEAD = 1.3  # or until another's is this many times its own
# Multiples of `emotion_hold_s`. Talking and squinting pass through the rarer labels.
RARE_HOLDS, UNKNOWN_HOLDS = 2.0, 4.0
CONFIDENCE_WITH_CLOSED_EYES = 0.8
