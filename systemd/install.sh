#!/bin/sh
# Installs or upgrades edge-fer as a service, on Raspberry Pi OS Bookworm or Trixie or JetPack 6.
# Settings and events are kept. With --collector it installs a fleet's collector, for a server, in
# place of a vehicle's service. With --root DIR it only lays the files out under DIR.
set -eu
umask 022

fail() { echo "Error: $1" >&2; exit 1; }

root="" service=edge-fer
while [ $# -gt 0 ]; do
    case "$1:${2:-}" in
        --collector:*) service=edge-fer-collect; shift ;;
        --root:?*) mkdir -p "$2"; root=$(cd "$2" && pwd); shift 2 ;;
        *) fail "unknown arguments; run install.sh [--collector] [--root DIR]" ;;
    esac
done
[ -n "$root" ] || [ "$(id -u)" = 0 ] || fail "installing needs root; run it with sudo"
here=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-/usr/bin/python3}
"$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
    fail "this system's Python is older than 3.10; use Bookworm, Trixie or JetPack 6"
# uname cannot tell: a Pi 4 or 5 runs a 64-bit kernel under a 32-bit system too.
"$python" -c 'import sys; sys.exit(sys.maxsize < 2**32)' ||
    fail "this system is 32-bit, and LiteRT needs 64 bits; use the 64-bit Raspberry Pi OS"

board=other packages="alsa-utils gpiod"
if [ $service = edge-fer-collect ]; then
    packages=""
elif [ -e "$root/etc/nv_tegra_release" ]; then
    board=jetson packages="$packages gstreamer1.0-tools"
elif [ -e "$root/etc/rpi-issue" ]; then
    board=picamera packages="$packages python3-picamera2"
fi

has_ribbon_camera() {
    case $board in
        jetson) grep -qs '^vi-output' "$root"/sys/class/video4linux/*/name ;;
        picamera) "$python" -c '
import sys, picamera2
sys.exit(all("/usb" in camera["Id"] for camera in picamera2.Picamera2.global_camera_info()))
' 2>/dev/null ;;
        *) false ;;
    esac
}

# camera.source for a first install: a ribbon camera, or else a USB camera that is plugged in.
first_source() {
    set -- "$root"/dev/v4l/by-id/*-video-index0
    if [ -e "$1" ] && ! has_ribbon_camera; then
        echo "\"${1#"$root"}\""
    elif [ $board = other ]; then
        echo 0
    else
        echo "\"$board\""
    fi
}

if [ -z "$root" ]; then
    apt-get update
    # shellcheck disable=SC2086
    apt-get install -y --no-install-recommends python3-venv $packages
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
units="$root/etc/systemd/system"
install -D -m 644 "$here/$service.service" "$units/$service.service"
if [ $service = edge-fer-collect ]; then
    settings="$root/etc/edge-fer/collector.toml"
    [ -e "$settings" ] || install -m 644 "$here/collector.toml" "$settings"
else
    install -d -m 750 "$root/var/lib/edge-fer"
    install -D -m 644 "$here/60-edge-fer-gpio.rules" "$root/etc/udev/rules.d/60-edge-fer-gpio.rules"
    settings="$root/etc/edge-fer/settings.toml"
    [ -e "$settings" ] ||
        sed "s|^source = \"picamera\"|source = $(first_source)|" "$here/settings.toml" >"$settings"
fi
if [ $board = jetson ]; then
    install -m 644 "$here/edge-fer-argus.socket" "$here/edge-fer-argus.service" "$units"
    install -D -m 644 "$here/nvargus-daemon.conf" "$units/nvargus-daemon.service.d/edge-fer.conf"
fi
sync
ln -sfn "$(basename "$release")" "$home/next"
mv -T "$home/next" "$home/current"
ln -sfn ../../../opt/edge-fer/current/bin/edge-fer "$root/usr/local/bin/edge-fer"

if [ -z "$root" ]; then
    if [ $service = edge-fer ]; then
        chown edge-fer:edge-fer /var/lib/edge-fer
        { udevadm control --reload && udevadm trigger --subsystem-match=gpio; } ||
            echo "udev did not reload; restart the board before using warnings.gpio." >&2
    fi
    systemctl daemon-reload
    [ $board != jetson ] || systemctl enable --now edge-fer-argus.socket
    systemctl enable $service
    # Where one machine runs both, the other must leave the old release too before it is deleted.
    for unit in edge-fer edge-fer-collect; do
        if [ $unit = $service ] || systemctl --quiet is-active $unit; then
            systemctl restart $unit || echo "$unit did not start; see journalctl -u $unit." >&2
        fi
    done
fi
find "$home" -maxdepth 1 -name 'release-*' ! -name "$(basename "$release")" -exec rm -rf {} +
if [ $service = edge-fer ]; then
    echo "Installed. Check it with: sudo edge-fer doctor --config /etc/edge-fer/settings.toml"
else
    echo "Installed. Set the broker in /etc/edge-fer/collector.toml, then restart edge-fer-collect."
fi
