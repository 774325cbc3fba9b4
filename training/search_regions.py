"""The active-regions method's size search."""

import json
import random
import time
from pathlib import Path
from typing import Any

import click
import numpy as np

from edge_fer.cli import options
from edge_fer.cli.data import examples_from, print_problems
from edge_fer.cli.shell import print_json, run_command
from training import choices
from training.cross_validate import results_folder


@click.command()
@options.data
@click.option("--subjects", type=click.IntRange(1), help="Draw this many subjects at random.")
@click.option(
    "--repeats",
    type=click.IntRange(0, 10_000),
    default=0,
    help="Show how stable the sizes are: search this many times with the subjects resampled, and "
    "as many with the landmarks moved slightly.",
)
@click.option(
    "--out",
    type=options.PATH,
    help="The folder for the sizes and the plot.  [default: a new one in runs/]",
)
@options.together(choices.seed, options.as_json)
def search_regions(
    subjects: int | None, repeats: int, out: Path | None, seed: int, as_json: bool, **flags: Any
) -> None:
    """Run the active-regions paper's search for the size of the eye and mouth squares.

    It finds the size at which a square looks most alike across one person's expressions in DATA.
    The result changes a lot with the people and pictures, so training does not use it by default.
    """
    from training.plots import write_similarity
    from training.region_search import REGIONS, faces_by_subject, repeated_searches, search

    examples = [example for example in examples_from(flags) if example.split != "test"]
    faces, problems = faces_by_subject(examples, flags["cropped"])
    print_problems(problems)
    if subjects is not None:
        faces = random.Random(seed).sample(faces, min(subjects, len(faces)))
    began_s = time.perf_counter()
    found = search(faces)
    result = {
        "edges_px": dict(zip(REGIONS, found.edges_px, strict=True)),
        "bounds_px": {region: len(values) for region, values in found.similarity.items()},
        "pictures": sum(map(len, faces)),
        "seconds": round(time.perf_counter() - began_s, 3),
        "similarity": {region: values.tolist() for region, values in found.similarity.items()},
    }
    repeated = repeated_searches(faces, repeats, seed) if repeats else {}
    result["repeated_edges_px"] = repeated
    out = results_folder(out, "search")
    out.mkdir(parents=True, exist_ok=True)
    (out / "sizes.json").write_text(json.dumps(result))
    write_similarity(out / "similarity.png", found.similarity, found.edges_px)
    if as_json:
        print_json(result)
        return
    print("Searched {pictures} pictures in {seconds} s. Edges: {edges_px}".format(**result))
    for disturbance, edges_px in repeated.items():
        print(f"With {disturbance}, the median edge and the range of 90% of the searches:")
        percentiles = np.percentile(edges_px, (5, 50, 95), axis=0, method="nearest")
        for region, (low, median, high) in zip(REGIONS, percentiles.T, strict=True):
            print(f"  {region}: {median} px ({low} to {high})")
    print(f"Wrote {out}. To train with these: --sizes", *found.edges_px)


if __name__ == "__main__":
    run_command(search_regions)
