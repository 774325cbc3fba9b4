"""Switches the buzzer off. The systemd unit runs this after the service ends, however it ends.

python -m edge_fer.service.silence SETTINGS_FILE
"""

import sys
from pathlib import Path

from edge_fer.errors import EdgeFerError
from edge_fer.outputs.warnings import buzzer
from edge_fer.service.settings import load_settings


def silence(settings_path: Path) -> str | None:
    """Switches off the buzzer that the settings name. Returns what went wrong, if anything did."""
    try:
        output = buzzer.from_settings(load_settings(settings_path).warnings)
    except EdgeFerError as error:
        return str(error)
    if output is None:
        return None
    output.poll()  # Taking the line switches it off.
    output.close()
    return output.fault


if __name__ == "__main__":
    sys.exit(silence(Path(sys.argv[1])))
