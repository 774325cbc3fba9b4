"""Scores alerts against labelled spans of video. docs/driver-state.md states the rules."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Protocol

from tqdm import tqdm

from edge_fer.arrays import Image
from edge_fer.errors import DamageError, InputError
from edge_fer.evaluation.spans import UNSURE, Clip, Span
from edge_fer.events.kinds import Alert, AlertEvent, Event
from edge_fer.parallel import map_in_order
from edge_fer.sources.camera import CameraSettings
from edge_fer.sources.files import open_recording


class _Due(NamedTuple):
    from_s: float  # a shorter span may be alerted, but need not be
    alerts: tuple[Alert, ...]
    also_during: tuple[str, ...] = ()  # other spans in which these alerts are not false


_DUE = {
    "yawn": _Due(2.5, ("yawn",)),
    "eyes_closed": _Due(1.3, ("microsleep", "sleep", "unresponsive"), also_during=("yawn",)),
    "looking_away": _Due(3.5, ("looking_away", "unresponsive")),
}
_GRACE_S = 1.0
# A span may end this long after its video does, since spans are labelled roughly.
_OVERHANG_S = 2.0


class Contender(Protocol):
    """The interface of whatever is scored: a `Monitor`, or a baseline to compare it with."""

    def step(self, frame_bgr: Image, time_s: float) -> list[Event]: ...

    def stop(self, time_s: float) -> list[Event]: ...


class Outcome(NamedTuple):
    """One result: a span that was found or missed, or a false alert."""

    verdict: str  # found, missed or false
    video: str
    subject: str
    label: str  # the kind of span; for a false alert, the kind that it claimed
    alert: Alert | None
    start_s: float
    end_s: float
    delay_s: float | None = None


class ClipScore(NamedTuple):
    """The results of one video, and how many of its seconds were scored."""

    subject: str
    scored_s: float
    outcomes: list[Outcome]


def score_clip(clip: Clip, events: Iterable[Event], length_s: float) -> ClipScore:
    alerts = [event for event in events if isinstance(event, AlertEvent)]
    ended_s = {event.alert_id: event.offset_s for event in alerts if event.state == "end"}
    starts = [event for event in alerts if event.state == "start"]
    place, outcomes = (str(clip.path), clip.subject), []
    for label, start_s, end_s in filter(_must_be_alerted, clip.spans):
        answers = (
            start
            for start in starts
            if start.alert in _DUE[label].alerts
            and start.offset_s <= end_s + _GRACE_S
            and ended_s[start.alert_id] >= start_s + _GRACE_S
        )
        if first := next(answers, None):
            delay_s = max(first.offset_s - start_s, 0.0)
            outcomes.append(Outcome("found", *place, label, first.alert, start_s, end_s, delay_s))
        else:
            outcomes.append(Outcome("missed", *place, label, None, start_s, end_s))
    for start in starts:
        if claim := _falsely_claimed(start, clip.spans):
            times_s = start.offset_s, ended_s[start.alert_id]
            outcomes.append(Outcome("false", *place, claim, start.alert, *times_s))
    return ClipScore(clip.subject, length_s - _unsure_s(clip.spans, length_s), outcomes)


def _must_be_alerted(span: Span) -> bool:
    return span.label in _DUE and round(span.end_s - span.start_s, 6) >= _DUE[span.label].from_s


def _falsely_claimed(start: AlertEvent, spans: list[Span]) -> str | None:
    """The kind of span that this alert claims, if no span bears it out."""
    claims = [label for label, due in _DUE.items() if start.alert in due.alerts]
    excuses = {UNSURE, *claims, *(other for label in claims for other in _DUE[label].also_during)}
    if not claims or any(
        span.label in excuses and span.start_s <= start.offset_s <= span.end_s + _GRACE_S
        for span in spans
    ):
        return None
    return claims[0] if start.cause == "eyes_closed" else claims[-1]


def _unsure_s(spans: list[Span], length_s: float) -> float:
    """Time that two spans share counts once."""
    total_s = reached_s = 0.0
    for _, start_s, end_s in sorted(span for span in spans if span.label == UNSURE):
        total_s += max(min(end_s, length_s) - max(start_s, reached_s), 0.0)
        reached_s = max(reached_s, end_s)
    return total_s


def _play(clip: Clip, contender: Contender, camera: CameraSettings) -> tuple[ClipScore, str | None]:
    """The clip's score, and what was lost if it is damaged."""
    events, time_s, lost_s, damage = [], 0.0, 0.0, None
    with closing(open_recording(clip.path, camera)) as recording:
        try:
            for time_s, image in recording:
                events += contender.step(camera.upright(image), time_s)
        except DamageError as error:
            lost_s, damage = error.lost_s, str(error)
    length_s = time_s + 1 / recording.fps
    overhangs = any(s.end_s > length_s + _OVERHANG_S for s in clip.spans if s.label != UNSURE)
    if overhangs and not damage:
        raise InputError(f"{clip.path} ends at {length_s:.1f} s, before a span ends; check the CSV")
    score = score_clip(clip, events + contender.stop(time_s), length_s)
    return score._replace(scored_s=max(score.scored_s - lost_s, 0.0)), damage


def evaluate_alerts(
    clips: Sequence[Clip], new_contender: Callable[[], Contender], camera: CameraSettings
) -> dict[str, Any]:
    """Scores the alerts in every clip, with a new contender for each.

    A damaged or unreadable clip is listed under `problems`, and its unread spans count as missed.
    """
    unread = []

    def score(clip: Clip) -> tuple[ClipScore, str | None]:
        try:
            return _play(clip, new_contender(), camera)
        except InputError as error:
            unread.append(clip)
            return score_clip(clip, [], 0.0), str(error)

    results = list(tqdm(map_in_order(score, clips), "Clips", len(clips), disable=None, delay=1))
    problems = [problem for _, problem in results if problem]
    if len(unread) == len(clips):
        raise InputError(f"no clip could be scored: {problems[0]}")
    return summarise([clip_score for clip_score, _ in results]) | {"problems": problems}


def summarise(scores: Sequence[ClipScore]) -> dict[str, Any]:
    by_subject: dict[str, list[ClipScore]] = {}
    for score in scores:
        by_subject.setdefault(score.subject, []).append(score)
    errors = (o for score in scores for o in score.outcomes if o.verdict != "found")
    return {
        "clips": len(scores),
        "scored_s": round(sum(score.scored_s for score in scores), 1),
        **_tally(scores),
        "by_alert": {label: _tally(scores, label) for label in _DUE},
        "by_subject": {subject: _tally(own) for subject, own in sorted(by_subject.items())},
        "errors": [
            {field: value for field, value in error._asdict().items() if field != "delay_s"}
            | {"start_s": round(error.start_s, 2), "end_s": round(error.end_s, 2)}
            for error in errors
        ],
    }


def _tally(scores: Sequence[ClipScore], label: str | None = None) -> dict[str, Any]:
    outcomes = [o for score in scores for o in score.outcomes if label in (None, o.label)]
    verdicts = [outcome.verdict for outcome in outcomes]
    hours = sum(score.scored_s for score in scores) / 3600
    delays_s = [outcome.delay_s for outcome in outcomes if outcome.delay_s is not None]
    return {
        **{verdict: verdicts.count(verdict) for verdict in ("found", "missed", "false")},
        "false_per_hour": round(verdicts.count("false") / hours, 1) if hours else None,
        "median_delay_s": round(statistics.median(delays_s), 2) if delays_s else None,
    }


def describe(summary: dict[str, Any]) -> str:
    def row(name: str, tally: dict[str, Any]) -> str:
        keys = ("found", "missed", "false", "false_per_hour", "median_delay_s")
        cells = ("-" if tally[key] is None else tally[key] for key in keys)
        return "{:14}{:>7}{:>8}{:>7}{:>15}{:>10}".format(name, *cells)

    lines = [
        f"{summary['clips']} clips, {summary['scored_s'] / 60:.1f} minutes scored",
        f"{'':14}  found  missed  false  false an hour  delay, s",
        row("all", summary),
    ]
    for group in ("by_alert", "by_subject"):
        lines += ["", *(row(name, tally) for name, tally in summary[group].items())]
    lines += [""] * bool(summary["errors"])
    lines += [
        f"{error['verdict']} {error['alert'] or error['label']} in {error['video']}, "
        f"{error['start_s']:.1f} to {error['end_s']:.1f} s"
        for error in summary["errors"]
    ]
    return "\n".join(lines)
