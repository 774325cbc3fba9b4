"""A throwaway Debian 12 that boots real systemd, under systemd-nspawn.

Run one at a time: two would share their control groups.
"""

import os
import shutil
import signal
import ssl
import subprocess
from pathlib import Path

from tests.support import command, program, require, wait_for

# The base system takes minutes to build, so it is kept between runs. It is safe to delete.
CACHE = Path(os.environ.get("CONTAINER_CACHE", Path.home() / ".cache/edge-fer-container"))
_PACKAGES = (
    "systemd,systemd-sysv,dbus,udev,ca-certificates,procps,python3,python3-venv,python3-numpy"
)
_NSPAWN = ("systemd-nspawn", "--quiet", "--register=no", "--keep-unit")
# The container shares this machine's network, and reaches package servers in the same way.
_PASSED_ON = ("PIP_INDEX_URL", "http_proxy", "https_proxy", "no_proxy")


def _base_system():
    base, draft = CACHE / "bookworm", CACHE / "bookworm.part"
    if not base.exists():
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        options = ("--variant=minbase", f"--include={_PACKAGES}")
        command(*options, "bookworm", draft, start=[program("debootstrap")])
        # JetPack comes with these.
        install = "apt-get install -y --no-install-recommends gstreamer1.0-plugins-base"
        command("-D", draft, "--pipe", *install.split(), start=_NSPAWN, input="")
        draft.rename(base)
    return base


class Container:
    def __init__(self, root):
        """Lay files out under `root`, and then call `boot`."""
        require(os.geteuid() == 0, "needs root, for systemd-nspawn")
        program("systemd-nspawn")
        self.root = root
        command("-a", _base_system(), root, start=["cp"])
        self.write("/root/trusted.crt", Path(ssl.get_default_verify_paths().cafile).read_text())

    def write(self, path, text):
        place = self.root / path.lstrip("/")
        place.parent.mkdir(parents=True, exist_ok=True)
        place.write_text(text)

    def boot(self):
        (CACHE / "pip").mkdir(exist_ok=True)
        options = ("-D", self.root, f"--bind={CACHE / 'pip'}:/root/.cache/pip", "--console=passive")
        self._nspawn = subprocess.Popen([*_NSPAWN, *options, "--boot"])
        self._init = wait_for(self._find_init, 60)
        wait_for(lambda: "running" in self.run("systemctl is-system-running --wait || true"), 120)

    def _find_init(self):
        assert self._nspawn.poll() is None, "systemd-nspawn could not start the container"
        pid = self._nspawn.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            if Path(f"/proc/{child}/root/run/systemd/private").exists():
                return child
        return None

    def run(self, script, ok=True):
        """Runs a shell script inside as root, and returns its output."""
        environment = {
            "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
            "HOME": "/root",
            "DEBIAN_FRONTEND": "noninteractive",
            "PIP_CERT": "/root/trusted.crt",
            **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        }
        enter = [program("nsenter"), "--all", "--target", self._init]
        return command("sh", "-ec", script, start=enter, ok=ok, env=environment).stdout.strip()

    def show(self, unit, name):
        return self.run(f"systemctl show --value --property={name} {unit}")

    def shut_down(self):
        """Ending its first process ends all the others. Nothing in it is worth a clean stop."""
        os.kill(int(self._init), signal.SIGKILL)
        self._nspawn.wait(60)
