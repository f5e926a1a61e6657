#!/usr/bin/env bash
# Runs fuzz targets under libFuzzer, with ASan and UBSan, and stops at the first finding.
# Usage: scripts/fuzz.sh [SECONDS_EACH [TARGET...]]     (default: 600, and every target)
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-600}
targets=("${@:2}")
((${#targets[@]} > 0)) || mapfile -t targets < <(ls tests/fuzz/inputs)

scripts/setup.sh build fuzz
CC=clang scripts/build.sh build-fuzz -Dfuzzers=true -Db_sanitize=address,undefined \
    -Db_lundef=false -Doptimization=1 -Dbpf=disabled -Dcairo=disabled

for target in "${targets[@]}"; do
    found=${XDG_CACHE_HOME:-$HOME/.cache}/latmap/fuzz/$target
    mkdir -p "$found/corpus"
    words=tests/fuzz/$target.dict
    options=(-max_total_time="$seconds" -timeout=10 -rss_limit_mb=1024 -artifact_prefix="$found/")
    [[ ! -e $words ]] || options+=(-dict="$words")
    [[ $target != elf ]] || options+=(-max_len=4500) # room for its inputs to grow
    ASAN_OPTIONS=quarantine_size_mb=32 "build-fuzz/tests/fuzz/fuzz-$target" "${options[@]}" \
        -print_final_stats=1 "$found/corpus" "tests/fuzz/inputs/$target"
done
