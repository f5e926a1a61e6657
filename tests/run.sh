#!/usr/bin/env bash
# Installs what is missing, builds, and runs every test.
# Usage: tests/run.sh [--quick] [PYTEST_ARGUMENT...]
set -euo pipefail
cd "$(dirname "$0")/.."

trap 'echo "The set-up or the build failed."; echo "0 passed, 1 failed, 0 skipped"' ERR
scripts/setup.sh build test
[[ " $* " == *" --quick "* ]] || scripts/setup.sh guests
scripts/node-modules.sh
scripts/build.sh build -Dwerror=true
scripts/build.sh build-sanitized -Dwerror=true -Dunit_tests=true -Db_sanitize=address,undefined \
    -Doptimization=1

exec /usr/bin/python3 -m pytest "$@"
