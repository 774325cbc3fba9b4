"""The manual: its links lead somewhere, and its fleet walkthrough runs as written."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import REPO, free_port, program

PAGES = [REPO / "README.md", REPO / "CHANGELOG.md", *sorted(REPO.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    readme = (REPO / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_the_fleet_walkthrough_runs_as_written(tmp_path):
    section = (REPO / "docs/fleet.md").read_text().split("\n## ")[1]
    script = "".join(re.findall(r"(?s)```sh\n(.*?)```", section))
    script = script.replace("/usr/sbin/mosquitto", program("mosquitto"))
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with (
        (tmp_path / "shown").open("w") as output,
        subprocess.Popen(
            ["bash", "-ec", script.replace("1884", str(free_port()))],
            cwd=tmp_path,
            env=env,
            stdout=output,
            start_new_session=True,
        ) as shell,
    ):
        try:
            assert shell.wait(120) == 0
        finally:  # A failed step leaves the broker and the collector running.
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    shown = (tmp_path / "shown").read_text()
    assert re.findall(r"looking_away starts.*, on (van-\d)", shown) == ["van-1"]
    report = (tmp_path / "depot/fleet.html").read_text()
    assert report.index("van-1") < report.index("van-2")
