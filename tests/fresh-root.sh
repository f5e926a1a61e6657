#!/usr/bin/env bash
# Runs a shell command in a clone of HEAD, inside a minimal Debian that debootstrap has just made.
# By default that is the README's two commands, which shows that they install all that they need.
# Usage: sudo tests/fresh-root.sh [--keep FOLDER] [COMMAND]
#        --keep makes the root in FOLDER, or goes on with the one there, and does not delete it.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
clone=/root/latmap
mark=.latmap-fresh-root

fail() {
    echo "fresh-root: $1" >&2
    exit 1
}

# The "URI SUITE" of each of Debian's own archives that this machine's apt uses.
archives() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' 'Component: main' \
        'Identifier: Packages' | sort -u
}

bootstrap() {
    local suite mirror proxy=
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    mirror=$(archives | awk -v suite="$suite" '$2 == suite { print $1; exit }')
    [[ $mirror ]] || fail "apt knows no Debian mirror for '$suite'; run apt-get update"
    mkdir -p "$root"
    touch "$root/$mark"
    eval "$(apt-config shell proxy Acquire::http::Proxy)"
    http_proxy=${proxy:-${http_proxy-}} unshare --mount --propagation private \
        debootstrap --variant=minbase --include=ca-certificates "$suite" "$root" "$mirror" >/dev/null
    archives | sed 's/.*/deb & main/' >"$root/etc/apt/sources.list"
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/throwaway"
    echo bootstrapped >"$root/$mark"
}

# The root reaches its registries the way that this machine does.
copy_network_settings() {
    cp --dereference --remove-destination /etc/hosts /etc/resolv.conf "$root/etc"
    apt-config dump | sed -nE '/^Acquire::(https?::|Check-)/p' >"$root/etc/apt/apt.conf.d/99host"
    environment=(HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin:/sbin:/bin)
    local name
    for name in {http,https,no}_proxy; do
        [[ -z ${!name-} ]] || environment+=("$name=${!name}")
    done
    if command -v npm >/dev/null; then
        environment+=("npm_config_registry=$(npm config get registry)")
    fi
    if [[ -r ${NODE_EXTRA_CA_CERTS-} ]]; then
        cp "$NODE_EXTRA_CA_CERTS" "$root/etc/ssl/host.pem"
        environment+=(NODE_EXTRA_CA_CERTS=/etc/ssl/host.pem)
    fi
}

clone_head() {
    git init --quiet "$root$clone"
    git -C "$root$clone" fetch --quiet "file://$checkout" HEAD
    git -C "$root$clone" checkout --quiet --force --detach FETCH_HEAD
}

# Runs in a mount namespace of its own. In a mere chroot the tests could make no namespaces.
enter() {
    mount --bind "$1" "$1"
    cd "$1"
    mount -t proc proc proc
    mount --rbind /sys sys
    mount --rbind /dev dev
    mount -t tmpfs tmpfs dev/shm
    pivot_root . mnt
    hash -r
    umount --lazy /mnt
    cd "$2"
    exec env --ignore-environment "${@:3}"
}

# Every mount was made in another namespace, so from here the root is plain files.
delete_root() {
    if grep -qF " $root" /proc/self/mountinfo; then
        fail "something is mounted under $root, so it was not deleted"
    fi
    rm -rf --one-file-system "$root"
}

[[ ${1-} != -* || $1 == --keep ]] || fail "usage: $0 [--keep FOLDER] [COMMAND]"
((EUID == 0)) || fail "this needs root: sudo $0"
"$checkout/scripts/setup.sh" release
if [[ ${1-} == --keep ]]; then
    root=$(realpath --canonicalize-missing "${2:?--keep takes a folder}")
    [[ -e $root/$mark || ! -e $root ]] || fail "$root exists, and is no root that this script made"
    shift 2
else
    root=$(mktemp -d /var/tmp/latmap-root.XXXXXX)
    trap delete_root EXIT
    chmod 755 "$root"
fi

[[ -s $root/$mark ]] || bootstrap
copy_network_settings
clone_head
unshare --mount --propagation private bash -ec "$(declare -f enter)"'; enter "$@"' enter \
    "$root" "$clone" "${environment[@]}" bash -ec "${1:-examples/demo.sh; tests/run.sh --quick}"
