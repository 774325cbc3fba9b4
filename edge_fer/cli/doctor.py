"""`doctor`."""

import sys
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import print_json


@click.command()
@options.together(options.config, options.source, options.state_dir, options.mqtt, options.models)
@options.together(options.recording, options.speed)
@click.option(
    "--warn",
    is_flag=True,
    help="Test each warning output that is set. If none is set, play the sound.",
)
@options.as_json
def doctor(as_json: bool, warn: bool, **flags: Any) -> None:
    """Check an installation, and say how to fix it.

    It checks the settings, models, event store, clock, camera, the camera's aim, warnings, speed
    source and broker. Sit in the driver's seat and look at the road while it runs.
    """
    from edge_fer.service.doctor.examine import examine

    failed = False
    for finding in examine(lambda: options.settings_from(**flags), warn):
        failed |= finding.verdict == "fail"
        if as_json:
            print_json(finding._asdict())
        else:
            print(f"{finding.verdict:4}  {finding.check:8}  {finding.detail}", flush=True)
    sys.exit(int(failed))
