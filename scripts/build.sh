#!/usr/bin/env bash
# Configures a build folder if need be, and builds it.
# Usage: scripts/build.sh FOLDER [MESON_OPTION...]
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$1
shift
if [[ ! -e $folder/build.ninja ]]; then
    log=$(meson setup "$folder" "$@") || { echo "$log" >&2 && exit 1; }
elif (($# > 0)); then
    meson configure "$folder" "$@" >&2
fi
ninja --quiet -C "$folder" >&2
