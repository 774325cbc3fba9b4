"""One long glance away from the road, or many short ones."""

from edge_fer.driver.alerts import Alerts
from edge_fer.driver.resting_pose import RestingPose
from edge_fer.driver.settings import DriverSettings
from edge_fer.driver.timeline import ROUNDING_S, RecentSpans, Settled
from edge_fer.expression.recognizer import Reading

# A head that sweeps past the road has not looked at it.
_LOOK_BACK_S = 0.3
# A face that is lost has turned out of sight if it was this far aside, or dropping for this long.
_FAR_YAW_DEG = 35.0
_DROP_S = 0.15
# Nobody drives for longer looking sideways, so it is the resting pose that is wrong.
_LONGEST_GLANCE_S = 10.0


class Attention:
    def __init__(self, settings: DriverSettings, alerts: Alerts) -> None:
        self._settings = settings
        self._alerts = alerts
        self._away = Settled(False)
        self._glances = RecentSpans(settings.distracted_window_s)
        self.resting = RestingPose()
        self.is_away = False
        self.was_turning = False  # was the head turning out of sight when it was last seen?

    def update(self, time_s: float, reading: Reading | None) -> None:
        """Without a reading, the head is turned too far to be found."""
        settings, resting = self._settings, self.resting
        away = self._away
        is_down = (
            reading is not None and resting.pitch_deg - reading.pitch_deg > settings.away_down_deg
        )
        self.is_away = resting.ready and (
            reading is None
            or is_down
            or abs(reading.yaw_deg - resting.yaw_deg) > settings.away_yaw_deg
        )
        if away.update(time_s, self.is_away, 0.0 if self.is_away else _LOOK_BACK_S):
            self._alerts.end("looking_away", time_s, away.began_s)
        if reading is not None:
            away_for_s = time_s - away.began_s if self.is_away else 0.0
            far_aside = abs(reading.yaw_deg) > _FAR_YAW_DEG
            self.was_turning = self.is_away and (far_aside or (is_down and away_for_s > _DROP_S))
            is_glance = self.is_away and (is_down or away_for_s < _LONGEST_GLANCE_S)
            resting.learn(time_s, reading.yaw_deg, reading.pitch_deg, is_glance)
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
