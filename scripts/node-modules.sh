#!/usr/bin/env bash
# Installs the npm packages of the browser tests and the script linters, unless they are current.
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ -e package.json && ! node_modules/.package-lock.json -nt package-lock.json ]]; then
    npm ci --no-audit --no-fund --loglevel=error >&2
fi
