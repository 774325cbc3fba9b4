"""The active-regions method's size search."""

import json
import time
from pathlib import Path
from typing import Any

import click

from edge_fer.cli import options
from edge_fer.cli.data import examples_from, print_problems
from edge_fer.cli.shell import print_json, run_command
from training import choices
from training.cross_validate import results_folder


@click.command()
@options.data
@click.option("--subjects", type=click.IntRange(1), help="Draw this many subjects at random.")
@click.option("--out", type=options.PATH, help="The folder for the sizes and the plot.")
@options.together(choices.seed, options.as_json)
def search_regions(
    subjects: int | None, out: Path | None, seed: int, as_json: bool, **flags: Any
) -> None:
    """Find the size at which each region is most alike across one subject's expressions."""
    import random

    from training.plots import write_similarity
    from training.region_search import REGIONS, faces_by_subject, search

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
    out = results_folder(out, "search")
    out.mkdir(parents=True, exist_ok=True)
    (out / "sizes.json").write_text(json.dumps(result))
    write_similarity(out / "similarity.png", found.similarity, found.edges_px)
    if as_json:
        print_json(result)
        return
    print("Searched {pictures} pictures in {seconds} s. Edges: {edges_px}".format(**result))
    print(f"Wrote {out}. To train with these: --sizes", *found.edges_px)


if __name__ == "__main__":
    run_command(search_regions)
