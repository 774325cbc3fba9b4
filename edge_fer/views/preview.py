"""The live preview. The frame loop only leaves a reference; a viewer's request does the drawing."""

import base64
import secrets
import threading
from collections import deque
from typing import Any

import cv2
import flask
from waitress.server import create_server

from edge_fer.arrays import Image
from edge_fer.driver.aiming import aiming_advice
from edge_fer.driver.monitor import Monitor, Snapshot
from edge_fer.errors import EdgeFerError
from edge_fer.events.health import Health
from edge_fer.events.record import Record
from edge_fer.events.words import describe
from edge_fer.outputs.output import Output
from edge_fer.perception.face.seat import Seat
from edge_fer.perception.face.tracker import Tracker
from edge_fer.service.settings import PreviewSettings
from edge_fer.sources.frame import Frame
from edge_fer.views.access import Access
from edge_fer.views.overlay import draw_monitor
from edge_fer.views.pages import TEMPLATES

_RECENT_EVENTS = 12
_COOKIE = "edge_fer_token"
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; connect-src 'self'"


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
        "limits": ", ".join(health.limits) or "none",
        "broker": connected[health.broker_connected],
        "backlog": f"{health.backlog} events",
        "store": "working",
    }
    return [(name.capitalize(), text) for name, text in (rows | health.faults).items()]


class Preview(Output[Record | Health]):
    """The web server. As an output, it keeps the latest records and health to show."""

    name = "preview"
    accepts = (Record, Health)

    def __init__(self, settings: PreviewSettings) -> None:
        super().__init__()
        self._health: Health | None = None
        self._records: deque[Record] = deque(maxlen=_RECENT_EVENTS)
        self._access = Access(settings.host, settings.token_file)
        self._latest: tuple[Image, Snapshot] | None = None
        self._anywhere: Tracker | None = None
        app = flask.Flask(__name__, static_folder=None)
        app.before_request(self._guard)
        app.after_request(self._harden)
        app.add_url_rule("/", view_func=self._page)
        app.add_url_rule("/now", view_func=self._now)
        host = "127.0.0.1" if settings.host == "localhost" else settings.host
        try:
            # One thread draws, so viewers use one core at most. waitress buffers the answers, so
            # a viewer that stalls holds up no other.
            server: Any = create_server(
                app, host=host, port=settings.port, threads=1, max_request_body_size=1024
            )
        except (OSError, ValueError) as error:
            raise CannotListenError(
                f"the preview cannot listen on {host}:{settings.port} ({error}); change "
                "preview.host or preview.port"
            ) from error
        self._serve = server.run
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{server.effective_port}/"

    def start(self, monitor: Monitor) -> None:
        """It serves until the process ends."""
        self._monitor = monitor
        threading.Thread(target=self._serve, name="preview", daemon=True).start()

    def handle(self, message: Record | Health) -> None:
        if isinstance(message, Health):
            self._health = message
        else:
            self._records.appendleft(message)

    def offer(self, frame: Frame) -> None:
        self._latest = (frame.image, self._monitor.snapshot())

    def _guard(self) -> Any:
        request = flask.request
        if not self._access.allows_host(request.headers.get("Host", "")):
            return "This is not the device's own name or address.", 403
        token = request.args.get("token")
        if not self._access.allows_token(token or request.cookies.get(_COOKIE, "")):
            return "Add ?token= and the token in preview.token_file to the address.", 401
        if token is None:
            return None
        response = flask.redirect(request.path)  # Takes the token out of the address bar.
        response.set_cookie(_COOKIE, token, httponly=True, samesite="Lax")
        return response

    def _harden(self, response: flask.Response) -> flask.Response:
        scripts = f"; script-src 'nonce-{flask.g.nonce}'" if "nonce" in flask.g else ""
        response.headers["Content-Security-Policy"] = f"{_POLICY}; frame-ancestors 'none'{scripts}"
        response.headers["Cache-Control"] = "no-store"
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    def _page(self) -> str:
        flask.g.nonce = secrets.token_urlsafe()
        voters = [voter.name for voter in self._monitor.recognizer.bundle.manifest.voters]
        return TEMPLATES.get_template("preview.html").render(voters=voters, nonce=flask.g.nonce)

    def _now(self) -> dict[str, Any]:
        answer = {
            "service": _service_rows(self._health),
            "events": [(f"{r.offset_s:.1f} s", describe(r)) for r in self._records.copy()],
            "crops": [],
        }
        status = self._monitor.status
        if self._latest is None or (status and status.status == "camera_lost"):
            return answer | {"advice": ["No picture from the camera: check its cable and power."]}
        image, now = self._latest
        recognizer = self._monitor.recognizer
        crops = recognizer.expressions.crops(now.face) if now.face else []
        return answer | {
            "overlay": _data_url(draw_monitor(image, self._monitor, now)),
            "crops": [_data_url(crop) for crop in crops],
            "advice": self._advice(image, now),
        }

    def _advice(self, image: Image, now: Snapshot) -> list[str]:
        seat = self._monitor.recognizer.seat
        face = now.face
        if face is None and seat != Seat():  # There may be one outside the seat.
            self._anywhere = self._anywhere or Tracker(Seat())
            face = self._anywhere.find(image)
        return aiming_advice(image, face, seat)
