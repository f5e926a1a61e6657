#!/usr/bin/env bash
# Installs what is missing, builds latmap, records the example server, and says why its slow
# requests are slow. Writes latmap.data, latency.svg and latency.html in the current folder.
# Usage: examples/demo.sh [SECONDS]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
latmap=$root/build/latmap
server=$root/build/example-server

"$root/scripts/setup.sh" build
"$root/scripts/build.sh" build
# An ordinary optimised build: latmap needs no frame pointers.
gcc -O2 -Wall -Wextra -pthread -o "$server" "$root/examples/server.c"

# Kernel stacks and the stacks of short waits need root.
as_root=()
if ((EUID != 0)) && command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo -v; }; then
    as_root=(sudo)
fi

# The server runs as the calling user; only the recorder is privileged. It outlasts the recording,
# however long that takes to start.
seconds=${1:-5}
"$server" $((seconds + 60)) &
pid=$!
trap 'kill "$pid"' EXIT
sleep 0.2 # until its exec, the process has this shell's name
"${as_root[@]}" "$latmap" record -p "$pid" -d "$seconds"
kill "$pid"
trap - EXIT
"$latmap" render --comm worker --title "The example server's workers" -o latency.svg
"$latmap" render --comm worker -o latency.html
"$latmap" report --comm worker | awk -v RS= -v ORS='\n\n' '/^Findings/'
echo "Open $PWD/latency.svg in a browser, or latency.html for each request."
