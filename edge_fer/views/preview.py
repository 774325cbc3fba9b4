"""The live preview. The frame loop only leaves a reference; a viewer's request does the drawing."""

import base64
import re
import secrets
import threading
from collections import deque
from typing import Any

import cv2
import flask
from waitress.server import create_server

from edge_fer.arrays import Image
from edge_fer.driver.monitor import Monitor, Snapshot
from edge_fer.errors import EdgeFerError
from edge_fer.events.health import Health
from edge_fer.events.record import AlertRecord, Record
from edge_fer.events.words import describe
from edge_fer.outputs.output import Output
from edge_fer.service.mount_watch import NO_PICTURE, MountWatch
from edge_fer.service.settings import PreviewSettings
from edge_fer.views import readout
from edge_fer.views.access import Access
from edge_fer.views.overlay import draw_picture
from edge_fer.views.pages import TEMPLATES

_RECENT_EVENTS = 12
_COOKIE = "edge_fer_token"
_POLICY = (
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; connect-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'"
)
_MAX_FORM_BYTES = 65536


class CannotListenError(EdgeFerError):
    """The port is taken, or the network is not up."""


def _data_url(image: Image) -> str:
    jpeg = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 80))[1]
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()


def _service_rows(health: Health | None) -> list[tuple[str, str]]:
    if health is None:
        return []
    connected = {None: "none set", True: "connected", False: "not connected"}
    rows = {
        "device": health.device,
        "models": health.models,
        "frames": f"{health.fps:.0f} a second",
        "speed": "unknown" if health.speed_kmh is None else f"{health.speed_kmh:.0f} km/h",
        "broker": connected[health.broker_connected],
        "backlog": f"{health.backlog} events",
        "store": "working",
    }
    return [(name.capitalize(), text) for name, text in (rows | health.faults).items()]


def _tokens_given(request: flask.Request) -> list[str]:
    """Each way to read the token. One that was typed into the address may hold a + or an &."""
    as_typed = re.search("(?:^|&)token=(.*)", request.query_string.decode(errors="replace"))
    return [*request.values.getlist("token"), *(as_typed.groups() if as_typed else ())]


def _render(template: str, **values: Any) -> str:
    flask.g.nonce = secrets.token_urlsafe()
    return TEMPLATES.get_template(template).render(nonce=flask.g.nonce, **values)


class Preview(Output[Record | Health]):
    """The web server. As an output, it keeps the latest records and health to show."""

    name = "preview"
    accepts = (Record, Health)

    def __init__(self, settings: PreviewSettings) -> None:
        super().__init__()
        self._health: Health | None = None
        self._records: deque[Record] = deque(maxlen=_RECENT_EVENTS)
        self._access = Access(settings.host, settings.token_file)
        self._causes: dict[str, str | None] = {}  # with which each alert last started
        app = flask.Flask(__name__, static_folder=None)
        app.before_request(self._guard)
        app.after_request(self._harden)
        app.add_url_rule("/", view_func=self._page)
        app.add_url_rule("/now", view_func=self._now)
        host = "127.0.0.1" if settings.host == "localhost" else settings.host
        try:
            # One thread draws, however many viewers there are. waitress buffers the answers, so
            # a viewer that stalls holds up no other.
            server: Any = create_server(
                app, host=host, port=settings.port, threads=1, max_request_body_size=_MAX_FORM_BYTES
            )
        except (OSError, ValueError) as error:
            raise CannotListenError(
                f"the preview cannot listen on {host}:{settings.port} ({error}); change "
                "preview.host or preview.port"
            ) from error
        self._serve = server.run
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{server.effective_port}/"

    def start(self, monitor: Monitor, mount: MountWatch) -> None:
        """Starts the web server, which runs until the process ends."""
        self._monitor, self._mount = monitor, mount
        threading.Thread(target=self._serve, name="preview", daemon=True).start()

    def handle(self, message: Record | Health) -> None:
        if isinstance(message, Health):
            self._health = message
        else:
            self._records.appendleft(message)
        if isinstance(message, AlertRecord) and message.state == "start":
            self._causes[message.alert] = message.cause

    def _guard(self) -> Any:
        request = flask.request
        if not self._access.allows_host(request.headers.get("Host", "")):
            return "Open the preview by the device's own host name or IP address.", 403
        tokens = _tokens_given(request)
        if not tokens and self._access.allows_cookie(request.cookies.get(_COOKIE, "")):
            return None
        if not any(map(self._access.allows_token, tokens)):
            return _render("token.html", was_refused=any(tokens)), 401
        # This takes the token out of the address bar.
        response = flask.redirect(request.path if request.url_rule else "/", 303)
        response.set_cookie(_COOKIE, self._access.cookie, httponly=True, samesite="Lax")
        return response

    def _harden(self, response: flask.Response) -> flask.Response:
        scripts = f"; script-src 'nonce-{flask.g.nonce}'" if "nonce" in flask.g else ""
        response.headers["Content-Security-Policy"] = _POLICY + scripts
        response.headers["Cache-Control"] = "no-store"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    def _page(self) -> str:
        voters = [voter.name for voter in self._monitor.recognizer.bundle.manifest.voters]
        return _render("preview.html", voters=voters)

    def _now(self) -> dict[str, Any]:
        monitor = self._monitor
        latest, verdict = self._mount.ask()
        status = monitor.status
        is_lost = status is not None and status.status == "camera_lost"
        if latest is None or is_lost:
            now = Snapshot(None, None, status, (), None, (), None)
        else:
            now = latest.snapshot
        verdict = NO_PICTURE if is_lost else verdict
        has_emotion = monitor.settings.emotion
        answer = {
            "mount": verdict.state,
            "advice": verdict.lines,
            "status": readout.status_line(now),
            "alerts": readout.alert_lines(now, self._causes),
            "limits": readout.limit_lines(now),
            "driver": readout.driver_rows(now, monitor.settings),
            "expression": readout.expression_rows(now) if has_emotion else [("Emotion", "off")],
            "service": _service_rows(self._health),
            "events": [(f"{r.offset_s:.1f} s", describe(r)) for r in self._records.copy()],
            "crops": [],
        }
        if latest is None:
            return answer
        crops = monitor.recognizer.expressions.crops(now.face) if now.face else []
        return answer | {
            "overlay": _data_url(draw_picture(latest.image, monitor.recognizer, now)),
            "crops": [_data_url(crop) for crop in crops],
            "age_s": latest.age_s,
        }
