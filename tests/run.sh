#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test.
# Usage: tests/run.sh [--quick] [PYTEST_ARGUMENT...]
#        tests/run.sh --lint     (every test, and the linters too)
set -euo pipefail
cd "$(dirname "$0")/.."

groups=(build test)
[[ " $* " == *" --quick "* ]] || groups+=(guests)
[[ $* != --lint ]] || groups+=(lint)

trap 'echo "The set-up or the build failed."; echo "0 passed, 1 failed, 0 skipped"' ERR
scripts/setup.sh "${groups[@]}"
scripts/node-modules.sh
scripts/build.sh build -Dwerror=true
scripts/build.sh build-sanitized -Dwerror=true -Dunit_tests=true -Db_sanitize=address,undefined \
    -Doptimization=1
trap - ERR

pytest=(/usr/bin/python3 -m pytest)
[[ -z $* || $* == --lint ]] || exec "${pytest[@]}" "$@"

# Tests on the host mostly wait, so the linters and the guests get the CPU time that they leave.
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
(
    chrt --idle --pid 0 $BASHPID
    status=0
    "${pytest[@]}" -m guest || status=1
    [[ $* != --lint ]] || scripts/lint.sh || status=1
    exit "$status"
) >"$logs/guests" 2>&1 </dev/null &
guests=$!

status=0
"${pytest[@]}" -m 'not guest' | tee "$logs/host" | sed -u '/^[0-9]* passed, /d' || status=1
wait "$guests" || status=1
sed '/^[0-9]* passed, /d' "$logs/guests"
awk '/^[0-9]+ passed, / { passed += $1; failed += $3; skipped += $5 }
    END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }' "$logs"/*
exit "$status"
