"""Warnings through the user's own command, which gets the alert's JSON on standard input."""

import shutil
from collections.abc import Sequence

import msgspec

from edge_fer.outputs.warnings.messages import WarningStart
from edge_fer.outputs.warnings.program import ProgramOutput
from edge_fer.outputs.warnings.settings import WarningSettings


class Command(ProgramOutput):
    """The output that runs `warnings.command` for each warning."""

    name = "command"
    fix = "check warnings.command, and try it with `edge-fer doctor --warn`"

    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__(arguments)
        if shutil.which(arguments[0]) is None:
            self.report("is not a program that can be run")

    def start(self, warning: WarningStart) -> None:
        line = msgspec.json.encode(warning.record) + b"\n"
        self.run(line, {"EDGE_FER_WARNING": warning.level.name})


def from_settings(settings: WarningSettings) -> Command | None:
    return Command(settings.command) if settings.command else None
