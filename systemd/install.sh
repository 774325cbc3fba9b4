#!/bin/sh
# Installs or upgrades edge-fer as a service, on Raspberry Pi OS Bookworm or Trixie or JetPack 6.
# Settings and events are kept. With --root DIR it only lays the files out under DIR.
set -eu
umask 022

fail() { echo "Error: $1" >&2; exit 1; }

root=""
case "$#:${1:-}" in
    0:) [ "$(id -u)" = 0 ] || fail "installing needs root; run it with sudo" ;;
    2:--root) mkdir -p "$2"; root=$(cd "$2" && pwd) ;;
    *) fail "unknown arguments; run install.sh [--root DIR]" ;;
esac
here=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-/usr/bin/python3}
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
    fail "this system's Python is older than 3.10; use Bookworm, Trixie or JetPack 6"

source=0
if [ -e "$root/etc/nv_tegra_release" ]; then
    # Most Jetson sensor modes are 16:9, and another shape would squeeze the face.
    source='"jetson"\nheight = 360' packages="gstreamer1.0-tools"
elif [ -e "$root/etc/rpi-issue" ]; then
    source='"picamera"' packages="python3-picamera2"
fi

if [ -z "$root" ]; then
    apt-get update
    # shellcheck disable=SC2086
    apt-get install -y --no-install-recommends alsa-utils gpiod python3-venv ${packages:-}
    # The unit does not start if one of its groups is missing.
    for group in video render audio gpio dialout; do groupadd --force --system $group; done
    id edge-fer >/dev/null 2>&1 ||
        useradd --system --user-group --home-dir /var/lib/edge-fer --shell /usr/sbin/nologin edge-fer
fi

# apt's picamera2 works only with the NumPy that apt built it for.
pins=$("$python" -c '
import numpy
version = tuple(map(int, numpy.__version__.split(".")[:2]))
if version >= (1, 24):
    print(f"numpy=={numpy.__version__}", "opencv-python-headless<4.12" * (version < (2, 0)))
' 2>/dev/null || true)

# The running release is left alone until the new one has been seen to work.
home="$root/opt/edge-fer"
mkdir -p "$home"
release=$(mktemp -d "$home/release-XXXXXX")
trap 'rm -rf "$release"' EXIT
chmod 755 "$release"
"$python" -m venv --system-site-packages "$release"
# shellcheck disable=SC2086
"$release/bin/pip" install --quiet "$here/..[obd]" $pins
# Where gpiod has no wheel it needs a compiler, and most vehicles have no buzzer.
"$release/bin/pip" install --quiet "gpiod>=2.1" ||
    echo "gpiod was not installed, so warnings.gpio will not work; install gcc and python3-dev." >&2
"$release/bin/edge-fer" demo >/dev/null
trap - EXIT

install -d "$root/etc/edge-fer" "$root/usr/local/bin"
install -d -m 750 "$root/var/lib/edge-fer"
install -D -m 644 "$here/edge-fer.service" "$root/etc/systemd/system/edge-fer.service"
install -D -m 644 "$here/60-edge-fer-gpio.rules" "$root/etc/udev/rules.d/60-edge-fer-gpio.rules"
settings="$root/etc/edge-fer/settings.toml"
[ -e "$settings" ] || sed "s/^source = \"picamera\".*/source = $source/" "$here/settings.toml" >"$settings"
sync
ln -sfn "$(basename "$release")" "$home/next"
mv -T "$home/next" "$home/current"
ln -sfn ../../../opt/edge-fer/current/bin/edge-fer "$root/usr/local/bin/edge-fer"

if [ -z "$root" ]; then
    chown edge-fer:edge-fer /var/lib/edge-fer
    { udevadm control --reload && udevadm trigger --subsystem-match=gpio; } ||
        echo "udev did not reload; restart the board before using warnings.gpio." >&2
    systemctl daemon-reload
    systemctl enable edge-fer
    systemctl restart edge-fer || echo "The service did not start; doctor says why." >&2
fi
find "$home" -maxdepth 1 -name 'release-*' ! -name "$(basename "$release")" -exec rm -rf {} +
echo "Installed. Check it with: sudo edge-fer doctor --config /etc/edge-fer/settings.toml"
