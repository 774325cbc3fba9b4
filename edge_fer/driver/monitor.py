"""`Monitor`, the public class that turns a stream of frames into events."""

import math
from pathlib import Path
from typing import NamedTuple

from edge_fer.arrays import Image
from edge_fer.driver.policy import Policy
from edge_fer.driver.thresholds import MIN_SPEED_KMH, DriverSettings
from edge_fer.errors import InputError
from edge_fer.events.kinds import Alert, Event, Limit
from edge_fer.perception.expression.manifest import VoteRule
from edge_fer.perception.face.face import Face
from edge_fer.perception.observation import Observation
from edge_fer.perception.observer import Observer
from edge_fer.perception.recognizer import LandmarksSetting, Recognizer, checked
from edge_fer.perception.state.reader import Direction
from edge_fer.perception.visibility import CAMERA_LOST, STOPPED, Visibility


class Snapshot(NamedTuple):
    """The monitor's state after the latest frame, for the overlay and the mount check."""

    face: Face | None
    observation: Observation | None
    status: Visibility | None
    limits: tuple[Limit, ...]
    emotion: str | None  # the settled one
    alerts: tuple[Alert, ...]
    resting_pose: Direction | None  # of the head, once there is a first estimate


class Monitor:
    """A driver monitor: it takes frames, and returns emotion, status and alert events.

    Call `step` for each frame, and `stop` at the end. Use one monitor for each stream, from one
    thread. The same frames and times always give the same events.
    """

    def __init__(
        self,
        models: str | Path | None = None,
        *,
        settings: DriverSettings | None = None,
        vote: VoteRule | None = None,
        landmarks: LandmarksSetting = "litert",
        min_speed_kmh: float = MIN_SPEED_KMH,
        remembered_pose: tuple[float, float] | None = None,
    ) -> None:
        """Loads the models.

        `models` is a folder of retrained expression models, or None for the shipped ones. `vote`
        and `landmarks` are as in `Recognizer`. Below `min_speed_kmh` the vehicle counts as parked.
        `remembered_pose` is the `resting_pose` of an earlier trip with the same camera.
        """
        self.settings = settings or DriverSettings()
        self.recognizer = Recognizer(
            models, vote=vote, landmarks=landmarks, seat=self.settings.seat
        )
        self.models = self.recognizer.bundle.id
        self.observation: Observation | None = None  # of the latest frame
        self._observer = Observer(self.recognizer, self.settings.emotion)
        remembered = None if remembered_pose is None else Direction(*remembered_pose)
        self.policy = Policy(self.settings, min_speed_kmh, remembered)
        self._last_s = -math.inf

    def step(self, frame_bgr: Image, time_s: float, speed_kmh: float | None = None) -> list[Event]:
        """Reads one frame, and returns the events that it causes. Usually there are none.

        `time_s` is when the frame was captured, on any clock that never goes backwards. `speed_kmh`
        is the vehicle's speed, or None if that is not known.
        """
        if not self._last_s <= time_s < math.inf:
            raise InputError(
                f"a frame at {time_s} s follows one at {self._last_s} s; use a monotonic clock, "
                "and a new Monitor for each stream"
            )
        if speed_kmh is not None and not 0 <= speed_kmh < math.inf:
            raise InputError(f"the speed is {speed_kmh}; pass km/h from 0 up, or None if unknown")
        image = checked(frame_bgr)
        self._last_s = time_s = float(time_s)
        speed_kmh = None if speed_kmh is None else float(speed_kmh)
        if self.policy.expects_driver:
            self._observer.keep_seat(time_s)
        self.observation = self._observer.observe(image, time_s, speed_kmh)
        return self.policy.update(self.observation)

    @property
    def status(self) -> Visibility | None:
        """The current status and its reason, or None before the first status event."""
        return self.policy.status.visibility

    @property
    def resting_pose(self) -> Direction | None:
        """The yaw and pitch at which this driver faces the road, or None until that is certain."""
        resting = self.policy.resting
        return resting.head if resting.is_settled else None

    def snapshot(self) -> Snapshot:
        """Returns the state after the latest frame. Another thread may keep and read it."""
        policy = self.policy
        face = None if self.observation is None else self._observer.face
        return Snapshot(
            face, self.observation, self.status, policy.status.limits, policy.emotion,
            policy.open_alerts, policy.resting.head if policy.resting.ready else None,
        )  # fmt: skip

    def camera_lost(self, time_s: float) -> list[Event]:
        """Reports that frames have stopped: returns an end for each open alert, and the status.

        Further calls return nothing until a new frame has come.
        """
        began_s = self._last_s if self._last_s > -math.inf else time_s
        self.observation = None
        return self.policy.interrupt(time_s, began_s, CAMERA_LOST)

    def stop(self, time_s: float) -> list[Event]:
        """Ends the stream: returns an end for each open alert, and the status `stopped`."""
        return self.policy.interrupt(time_s, time_s, STOPPED)
