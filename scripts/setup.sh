#!/usr/bin/env bash
# Installs the Debian packages that are missing. On Fedora and Arch, it names those for the build.
# Usage: scripts/setup.sh [GROUP...]
#        GROUP is build (the default), package, test, guests, lint, bench, fuzz or release.
set -euo pipefail

build_packages=(meson ninja-build pkg-config gcc libc6-dev libdw-dev libelf-dev libtraceevent-dev
    libtracefs-dev libzstd-dev libxxhash-dev libiberty-dev libbpf-dev clang zlib1g-dev libprotobuf-c-dev
    protobuf-c-compiler liblzma-dev libjson-c-dev libzydis-dev libncurses-dev scdoc)
# Optional, and kept apart because the arm64 tests copy the libraries of build_packages.
picture_packages=(libcairo2-dev libpango1.0-dev fonts-dejavu-core)
network_packages=(libcurl4-openssl-dev libmicrohttpd-dev)
debian_tools=(build-essential debhelper)
test_packages=(debuginfod iproute2 dwz xz-utils poppler-utils python3-pil
    python3-pytest libcmocka-dev make g++ binutils lld mold libc6-dbg util-linux mount
    linux-perf nginx postgresql redis-server redis-tools chromium bpftool libdevel-nytprof-perl
    gunicorn nghttp2-client musl-tools openssl libssl-dev "${debian_tools[@]}" lintian git groff-base zsh fish
    tmux firefox-esr prometheus)
[[ $HOSTTYPE != x86_64 ]] || test_packages+=(libc6-dev-i386 lib32gcc-12-dev libboost-context-dev
    clickhouse-server)
guest_packages=(qemu-system-x86 qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross cpio)
lint_packages=(clang-format clang-tidy shellcheck mypy python3-pytest libcmocka-dev g++ git)
bench_packages=(python3 linux-perf libbpf-tools redis-server redis-tools postgresql libc6-dbg time
    util-linux mount libdevel-nytprof-perl chromium gunicorn nginx openssl libssl-dev make
    firefox-esr python3-flask prometheus-node-exporter python3-pytest)
[[ $HOSTTYPE != x86_64 ]] || bench_packages+=(clickhouse-server)
release_packages=(debootstrap git)

fedora_packages=(meson ninja-build pkgconf-pkg-config gcc elfutils-devel libtraceevent-devel
    libtracefs-devel libzstd-devel xxhash-devel binutils-devel libbpf-devel clang zlib-devel
    protobuf-c-devel protobuf-c-compiler xz-devel json-c-devel zydis-devel ncurses-devel scdoc
    cairo-devel pango-devel dejavu-sans-fonts libcurl-devel libmicrohttpd-devel)
arch_packages=(meson ninja pkgconf gcc libelf libtraceevent libtracefs zstd xxhash binutils libbpf
    clang zlib protobuf-c xz json-c zydis ncurses scdoc cairo pango ttf-dejavu curl libmicrohttpd)

# Node, Go and Rust often come from elsewhere, and Debian's packages conflict with some of those.
command -v npm >/dev/null || { test_packages+=(npm) && lint_packages+=(npm) && bench_packages+=(npm); }
command -v javac >/dev/null || { test_packages+=(default-jdk-headless) && bench_packages+=(default-jdk-headless); }
command -v go >/dev/null || { test_packages+=(golang-go) && bench_packages+=(golang-go); }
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
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
        -o DPkg::Use-Pty=0 "$@" >&2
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
        nginx | redis-server | postgresql | clickhouse-server | prometheus | prometheus-node-exporter) as_root systemctl --quiet disable "$package" || true ;;
        esac
    done
}

name_packages_elsewhere() {
    if command -v dnf >/dev/null; then
        echo "setup: the build needs: sudo dnf install ${fedora_packages[*]}"
        [[ $* != build ]] || return 0
    elif command -v pacman >/dev/null; then
        echo "setup: the build needs: sudo pacman -S --needed ${arch_packages[*]}"
        [[ $* != build ]] || return 0
    fi
    echo "setup: not a Debian system; make sure you have the equivalents of: ${wanted[*]}"
}

wanted=()
for group in "${@:-build}"; do
    case $group in
    build) wanted+=("${build_packages[@]}" "${picture_packages[@]}" "${network_packages[@]}") ;;
    package) wanted+=("${debian_tools[@]}") ;;
    test) wanted+=("${test_packages[@]}") ;;
    guests) wanted+=("${guest_packages[@]}") ;;
    lint) wanted+=("${lint_packages[@]}") ;;
    fuzz) wanted+=(clang libclang-rt-dev) ;;
    release) wanted+=("${release_packages[@]}") ;;
    bench) wanted+=("${bench_packages[@]}") ;;
    *)
        echo "setup: no group named '$group'; choose from build, package, test, guests, lint," \
            "bench, fuzz and release" >&2
        exit 2
        ;;
    esac
done

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    name_packages_elsewhere "${@:-build}" >&2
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
