"""Which pictures show sunglasses. sunglasses.csv is model-labelled, by a model that looked at
each candidate; the sets themselves do not say."""

from functools import cache
from pathlib import Path


@cache
def _listed() -> frozenset[str]:
    return frozenset(Path(__file__).with_suffix(".csv").read_text(encoding="utf-8").splitlines())


def wears_sunglasses(set_name: str, label: str, file_name: str) -> bool:
    return f"{set_name},{label},{file_name}" in _listed()
