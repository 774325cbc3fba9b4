"""`doctor`."""

import sys
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import print_json


@click.command()
@options.together(options.config, options.source, options.state_dir, options.mqtt, options.models)
@options.together(options.recording, options.speed)
@click.option("--warn", is_flag=True, help="Give one warning on each output, or else a sound.")
@options.as_json
def doctor(as_json: bool, warn: bool, **flags: Any) -> None:
    """Check the camera, its mount, warnings, speed, store and broker, and give each fix."""
    from edge_fer.service.doctor.examine import examine

    failed = False
    for finding in examine(lambda: options.settings_from(**flags), warn):
        failed |= finding.verdict == "fail"
        if as_json:
            print_json(finding._asdict())
        else:
            print(f"{finding.verdict:4}  {finding.check:8}  {finding.detail}", flush=True)
    sys.exit(int(failed))
