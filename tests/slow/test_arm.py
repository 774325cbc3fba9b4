"""`make test-arm`: the aarch64 wheels under QEMU, on Debian 12. It says nothing about speed."""

import os
import sys

import pytest

from tests.slow.elsewhere import assert_same_labels, labels_here_and_there
from tests.support import REPO, command, program

pytestmark = pytest.mark.slow

PACKAGES = (
    "python3.11-minimal libpython3.11-minimal libpython3.11-stdlib libc6 libstdc++6 libgcc-s1 "
    "zlib1g libexpat1 libffi8 libssl3 libbz2-1.0 liblzma5 libsqlite3-0 libuuid1"
)
# A Raspberry Pi 4's core. Without this file the interpreter crashes.
CORE = (
    "processor\t: {}\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n"
    "CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n"
)


def test_aarch64_gives_the_same_labels(tmp_path):
    qemu, root = program("qemu-aarch64-static"), tmp_path / "root"
    (tmp_path / "lists/partial").mkdir(parents=True)
    apt = [program("apt-get"), "-oAPT::Architecture=arm64", "-oAPT::Architectures=arm64"]
    apt += [f"-oDir::State::Lists={tmp_path}/lists", f"-oDir::Cache={tmp_path}"]
    command("update", start=apt)
    command("download", *(f"{name}:arm64" for name in PACKAGES.split()), start=apt, cwd=tmp_path)
    for package in tmp_path.glob("*.deb"):
        command("-x", package, root, start=["dpkg"])
    (root / "proc").mkdir()
    (root / "proc/cpuinfo").write_text("".join(map(CORE.format, range(os.cpu_count()))))

    pip = [sys.executable, "-m", "pip"]
    command("wheel", "--no-deps", "-w", tmp_path, REPO, start=pip)
    platforms = [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_27", "_2_28")]
    target = ("--target", tmp_path / "site", "--python-version=3.11", "--only-binary=:all:")
    command("install", *target, *platforms, *tmp_path.glob("*.whl"), "numpy<2", start=pip)

    start = [qemu, "-cpu", "cortex-a72", "-L", root, root / "usr/bin/python3.11", "-m", "edge_fer"]
    env = {"PYTHONHOME": str(root / "usr"), "PYTHONPATH": str(tmp_path / "site")}
    assert_same_labels(*labels_here_and_there(start, 60, env=env, cwd=tmp_path))
