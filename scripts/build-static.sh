#!/usr/bin/env bash
# Builds build-static/latmap-CPU, one file that needs no libraries, and prints its path.
# Usage: scripts/build-static.sh [x86_64|aarch64]
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
    echo "build-static: $2" >&2
    exit "$1"
}

cpu=${1:-$HOSTTYPE}
[[ $# -le 1 && $cpu =~ ^(x86_64|aarch64)$ ]] || fail 2 "give one CPU, x86_64 or aarch64"
grep -qsx ID=debian /etc/os-release ||
    fail 1 "this builds from Debian's packages; run it on Debian, or use meson's -Dstatic=true"

groups=(build)
command -v dpkg-source >/dev/null || groups+=(package)
[[ $cpu != aarch64 ]] || command -v "$cpu-linux-gnu-gcc" >/dev/null || groups+=(guests)
scripts/setup.sh "${groups[@]}"
command -v "$cpu-linux-gnu-gcc" >/dev/null || fail 1 "install gcc-${cpu/_/-}-linux-gnu"

PYTHONPATH=tests exec /usr/bin/python3 -m guests.static "$cpu"
