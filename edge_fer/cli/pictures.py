"""`predict`."""

import sys
from pathlib import Path
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.shell import print_json


@click.command()
@click.argument("paths", nargs=-1, required=True, type=options.PATH)
@options.cropped
@click.option(
    "--neutral",
    type=options.PATH,
    metavar="PICTURE",
    help="Compare each expression with this picture of the same person's relaxed face.",
)
@click.option(
    "--annotate",
    type=options.PATH,
    metavar="DIR",
    help="Save a copy of each picture in this folder, with the readings drawn on it.",
)
@options.together(options.models, options.vote, options.landmarks, options.seat, options.as_json)
def predict(
    paths: tuple[Path, ...],
    cropped: bool,
    neutral: Path | None,
    annotate: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Read the facial expression in pictures.

    PATHS are picture files, or folders of them.
    """
    from tqdm import tqdm

    from edge_fer.cli.predictor import Predictor, check_copies, describe, list_pictures
    from edge_fer.parallel import map_in_order

    pictures = list_pictures(paths)
    if annotate is not None:
        check_copies(pictures, annotate)
    predictor = Predictor(options.settings_from(**flags), cropped, neutral, annotate)
    failed = False
    # On a terminal, the lines themselves are the progress.
    hide_bar = True if sys.stdout.isatty() else None
    lines = (
        map_in_order(predictor.predict, pictures)
        if pictures[1:]
        else map(predictor.predict, pictures)
    )
    for line in tqdm(lines, total=len(pictures), unit="picture", disable=hide_bar, delay=1):
        if "error" in line:
            failed = True
            tqdm.write(f"Error: {line['error']}", file=sys.stderr)
        if as_json:
            print_json(line)
        elif "error" not in line:
            print(describe(line))
    sys.exit(int(failed))
