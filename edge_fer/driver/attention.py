"""One long glance away from the road, or many short ones."""

from edge_fer.driver.alerts import Alerts
from edge_fer.driver.resting_pose import RestingPose
from edge_fer.driver.settings import DriverSettings
from edge_fer.driver.timeline import ROUNDING_S, RecentSpans, Settled
from edge_fer.expression.recognizer import Reading

# A head that sweeps past the road has not looked at it.
_LOOK_BACK_S = 0.3
# The mesh does not lose a face for turning less than this.
_FAR_YAW_DEG = 35.0


class Attention:
    def __init__(self, settings: DriverSettings, alerts: Alerts) -> None:
        self._settings = settings
        self._alerts = alerts
        self._away = Settled(False)
        self._glances = RecentSpans(settings.distracted_window_s)
        self.resting = RestingPose()
        self.is_away = False
        self.was_turning = False  # was the head far to one side when it was last seen?

    def update(self, time_s: float, reading: Reading | None) -> None:
        """Without a reading, the head is turned too far to be found."""
        settings, resting = self._settings, self.resting
        self.is_away = resting.ready and (
            reading is None
            or abs(reading.yaw_deg - resting.yaw_deg) > settings.away_yaw_deg
            or resting.pitch_deg - reading.pitch_deg > settings.away_down_deg
        )
        if reading is not None:
            self.was_turning = self.is_away and abs(reading.yaw_deg) > _FAR_YAW_DEG
            resting.learn(time_s, reading.yaw_deg, reading.pitch_deg, self.is_away)
        away = self._away
        if away.update(time_s, self.is_away, 0.0 if self.is_away else _LOOK_BACK_S):
            self._alerts.end("looking_away", time_s, away.began_s)
        if self.is_away:
            if time_s - away.began_s + ROUNDING_S >= settings.looking_away_s:
                self._alerts.start("looking_away", time_s, away.began_s)
            else:  # The rest of a long glance has its own alert.
                self._glances.extend(away.began_s, time_s)
        _, away_s, first_s = self._glances.within(time_s)
        if away_s >= settings.distracted_s:
            self._alerts.start("distracted", time_s, first_s)
        elif away_s < settings.distracted_s / 2:
            self._alerts.end("distracted", time_s, time_s)

    def interrupt(self) -> None:
        self._away.reset(False)
        self.is_away = self.was_turning = False
