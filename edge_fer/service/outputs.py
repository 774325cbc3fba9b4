"""Which outputs the settings turn on. A new output is one line in a table below."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from edge_fer.outputs.mqtt.broker import Broker
from edge_fer.outputs.mqtt.home_assistant import discovery_messages
from edge_fer.outputs.output import Output
from edge_fer.outputs.warnings import buzzer, command, sound
from edge_fer.outputs.warnings.messages import WarningMessage
from edge_fer.outputs.warnings.settings import WarningSettings
from edge_fer.service.settings import Settings
from edge_fer.service.trip import Trip
from edge_fer.store.outbox import Outbox


class OutputContext(NamedTuple):
    """Everything that an output's constructor may need."""

    settings: Settings
    trip: Trip
    outbox: Outbox
    labels: tuple[str, ...]  # the expressions that events may hold


def _publisher(context: OutputContext) -> Output[Any] | None:
    settings, device = context.settings, context.trip.device
    if settings.mqtt.url is None:
        return None
    # Imported here, so that a run without a broker starts sooner.
    from edge_fer.outputs.mqtt.publisher import Publisher

    store_hash = hashlib.sha256(bytes(settings.state_dir.resolve())).hexdigest()[:6]
    client_id = settings.mqtt.client_id or f"{device}-{store_hash}"
    if context.trip.replay:  # With the camera's id, it would throw the camera off the broker.
        client_id += "-replay"
    discovery = discovery_messages(device, context.labels) if settings.mqtt.home_assistant else None
    return Publisher(Broker(settings.mqtt), device, client_id, context.outbox, discovery)


# Each gives None when its settings leave it off. `doctor --warn` tries the warning outputs.
OUTPUTS: tuple[Callable[[OutputContext], Output[Any] | None], ...] = (_publisher,)
WARNING_OUTPUTS: tuple[Callable[[WarningSettings], Output[WarningMessage] | None], ...] = (
    sound.from_settings,
    buzzer.from_settings,
    command.from_settings,
)


def open_outputs(context: OutputContext) -> list[Output[Any]]:
    outputs = [make(context) for make in OUTPUTS]
    outputs += [make(context.settings.warnings) for make in WARNING_OUTPUTS]
    return [output for output in outputs if output is not None]
