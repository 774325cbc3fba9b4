"""`convert` and `models`."""

from pathlib import Path
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import print_json

_RESTART = "It takes effect at the next start: sudo systemctl restart edge-fer"
_STATE = options.together(options.state_dir, options.config)


@click.command()
@click.argument("run", type=options.PATH)
@click.option(
    "--out",
    required=True,
    type=options.PATH,
    metavar="BUNDLE",
    help="The folder to write the converted models to.",
)
@options.as_json
def convert(run: Path, out: Path, as_json: bool) -> None:
    """Quantize trained models for use in a vehicle.

    RUN is a folder that `python -m training.train` wrote. The result is a bundle: a folder of int8
    expression models, for --models or `edge-fer models install`.
    """
    from edge_fer.quantize.convert import Measured, convert

    def show(model: Measured) -> None:
        if as_json:
            print_json(model._asdict())
        else:
            print(
                f"{model.voter:10} {model.size_bytes / 1000:6.0f} kB  {model.latency_ms:6.3f} ms  "
                f"int8 agrees with float on {model.agreement:.1%} of {model.crops} crops",
                flush=True,
            )

    convert(run, out, show)
    if not as_json:
        print(f"Wrote {out}")


@click.group()
def models() -> None:
    """Install or roll back retrained models."""


def _state_dir(flags: dict[str, Any]) -> Path:
    from edge_fer.errors import SettingsError

    settings = options.settings_from(**flags)
    if settings.models is not None:
        raise SettingsError(
            "the settings key `models` would override the installed models; remove that key"
        )
    return settings.state_dir


@models.command()
@click.argument("bundle", type=options.PATH)
@_STATE
def install(bundle: Path, **flags: Any) -> None:
    """Make the service use retrained models.

    BUNDLE is a folder that `edge-fer convert` wrote. It is checked and then copied into the state
    folder. The previous models are kept for `rollback`.
    """
    from edge_fer.service.bundles import install_bundle

    print(f"Installed {install_bundle(bundle, _state_dir(flags))}. {_RESTART}")


@models.command()
@_STATE
def rollback(**flags: Any) -> None:
    """Go back to the models that were in use before."""
    from edge_fer.service.bundles import roll_back

    print(f"Went back to {roll_back(_state_dir(flags))}. {_RESTART}")
