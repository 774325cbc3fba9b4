"""One long glance away from the road, or many short ones."""

from edge_fer.driver.alerts import Alerts
from edge_fer.driver.resting_pose import RestingPose
from edge_fer.driver.settings import DriverSettings
from edge_fer.driver.timeline import ROUNDING_S, RecentSpans, Settled
from edge_fer.perception.recognizer import Reading

# A head that sweeps past the road has not looked at it.
_LOOK_BACK_S = 0.3
# A face that is lost has turned out of sight if it was this far aside, or dropping for this long.
_FAR_YAW_DEG = 35.0
_DROP_S = 0.15
# Nobody drives for longer looking sideways or up, so it is the resting pose that is wrong.
_LONGEST_GLANCE_S = 10.0


class Attention:
    def __init__(self, settings: DriverSettings, alerts: Alerts) -> None:
        self._settings = settings
        self._alerts = alerts
        self._away = Settled(False)
        self._glances = RecentSpans(settings.distracted_window_s)
        self._at_rest_s = 0.0  # when the head last was
        self.resting = RestingPose()
        self.was_turning = False  # was the head turning out of sight when it was last seen?

    def update(self, time_s: float, reading: Reading | None) -> None:
        """Without a reading, the head is turned too far to be found."""
        settings, away = self._settings, self._away
        is_away = self.resting.ready if reading is None else self._follow_head(time_s, reading)
        if away.update(time_s, is_away, 0.0 if is_away else _LOOK_BACK_S):
            self._alerts.end("looking_away", time_s, away.began_s)
        if is_away:
            if time_s - away.began_s + ROUNDING_S >= settings.looking_away_s:
                self._alerts.start("looking_away", time_s, away.began_s)
            else:  # The rest of a long glance has its own alert.
                self._glances.extend(away.began_s, time_s)
        _, away_s, first_s = self._glances.within(time_s)
        if away_s >= settings.distracted_s:
            self._alerts.start("distracted", time_s, first_s)
        elif away_s < settings.distracted_s / 2:
            self._alerts.end("distracted", time_s, time_s)

    def _follow_head(self, time_s: float, reading: Reading) -> bool:
        """Learns from this pose, and returns whether it is away from the road."""
        settings, resting = self._settings, self.resting
        drop_deg = resting.pitch_deg - reading.pitch_deg
        aside = resting.ready and abs(reading.yaw_deg - resting.yaw_deg) > settings.away_yaw_deg
        down = resting.ready and drop_deg > settings.away_down_deg
        up = resting.ready and -drop_deg > settings.away_down_deg / 2  # as in a yawn
        if not (aside or down or up):
            self._at_rest_s = time_s
        moved_for_s = time_s - self._at_rest_s
        is_glance = down or 0 < moved_for_s < _LONGEST_GLANCE_S
        resting.learn(time_s, reading.yaw_deg, reading.pitch_deg, is_glance)
        far_aside = aside and abs(reading.yaw_deg) > _FAR_YAW_DEG
        self.was_turning = far_aside or (down and moved_for_s > _DROP_S)
        return aside or down

    def interrupt(self) -> None:
        self._away.reset(False)
        self.was_turning = False
