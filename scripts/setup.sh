#!/usr/bin/env bash
# Installs the Debian packages that are missing.
# Usage: scripts/setup.sh [build] [test] [guests] [lint] [bench] [fuzz]     (default: build)
set -euo pipefail

build_packages=(meson ninja-build pkg-config gcc libc6-dev libdw-dev libelf-dev libtraceevent-dev
    libtracefs-dev libzstd-dev libxxhash-dev libiberty-dev libbpf-dev clang zlib1g-dev libprotobuf-c-dev
    protobuf-c-compiler liblzma-dev)
# Optional, and kept apart because the arm64 tests copy the libraries of build_packages.
picture_packages=(libcairo2-dev libpango1.0-dev fonts-dejavu-core)
test_packages=(debuginfod iproute2 dwz xz-utils poppler-utils python3-pil
    python3-pytest libcmocka-dev make g++ binutils lld mold libc6-dbg util-linux mount
    linux-perf nginx postgresql redis-server redis-tools chromium bpftool libdevel-nytprof-perl)
guest_packages=(qemu-system-x86 qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross cpio)
lint_packages=(clang-format clang-tidy shellcheck mypy python3-pytest libcmocka-dev g++ git)
bench_packages=(python3 linux-perf libbpf-tools redis-server redis-tools postgresql libc6-dbg time
    util-linux mount libdevel-nytprof-perl chromium)

# Node, Go and Rust often come from elsewhere, and Debian's packages conflict with some of those.
command -v npm >/dev/null || { test_packages+=(npm) && lint_packages+=(npm) && bench_packages+=(npm); }
command -v javac >/dev/null || { test_packages+=(default-jdk-headless) && bench_packages+=(default-jdk-headless); }
command -v go >/dev/null || test_packages+=(golang-go)
command -v rustc >/dev/null || test_packages+=(rustc)

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "setup: this needs root, and sudo is not installed. As root, run: $*" >&2
        return 1
    fi
}

is_installed() {
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

apt_get() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" >&2
}

# Debian starts a server as soon as it is installed, unless this policy script refuses.
forbid_starting_services() {
    policy=/usr/sbin/policy-rc.d
    [[ -e $policy ]] && return
    trap 'as_root rm -f "$policy"' EXIT
    printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
    as_root chmod 755 "$policy"
}

# The tests start their own servers, so ones installed for them should not start at boot either.
disable_at_boot() {
    [[ -d /run/systemd/system ]] || return 0
    for package in "$@"; do
        case $package in
        nginx | redis-server | postgresql) as_root systemctl --quiet disable "$package" || true ;;
        esac
    done
}

wanted=()
for group in "${@:-build}"; do
    case $group in
    build) wanted+=("${build_packages[@]}" "${picture_packages[@]}") ;;
    test) wanted+=("${test_packages[@]}") ;;
    guests) wanted+=("${guest_packages[@]}") ;;
    lint) wanted+=("${lint_packages[@]}") ;;
    fuzz) wanted+=(clang libclang-rt-dev) ;;
    bench) wanted+=("${bench_packages[@]}") ;;
    *)
        echo "setup: no group named '$group'; choose from build, test, guests, lint, bench and fuzz" >&2
        exit 2
        ;;
    esac
done

if ! command -v dpkg-query >/dev/null; then
    echo "setup: not a Debian system; make sure you have the equivalents of: ${wanted[*]}" >&2
    exit 0
fi

missing=()
for package in $(printf '%s\n' "${wanted[@]}" | sort -u); do
    is_installed "$package" || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

echo "setup: installing ${missing[*]}" >&2
forbid_starting_services
apt_get update || echo "setup: trying with the package lists at hand" >&2
apt_get install --yes --no-install-recommends "${missing[@]}"
disable_at_boot "${missing[@]}"
