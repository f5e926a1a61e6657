#!/bin/sh
# Usage: shop.sh RECORD_OPTION...
# Records while a service's processes come and go, and leaves each one's pid in a file of its name.
set -eu
unit=/sys/fs/cgroup/system.slice/shop.service
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p $unit/nested
mkfifo ready go finished

sh -c "while sleep 0.3; do :; done" &
echo $! >outsider
(
    echo 0 >$unit/cgroup.procs
    "$PROGRAMS/work_nap" 60000 >/dev/null &
    echo $! >resident
    echo $! >$unit/nested/cgroup.procs
    sleep 60 &
    leaver=$!
    echo $leaver >leaver
    echo >ready
    read -r _ <go
    kill $leaver
    "$PROGRAMS/work_nap" 1200 >truth.jsonl
    echo >finished
) &
read -r _ <ready

latmap record -o latmap.data "$@" -- sh -c 'sleep 2; echo >go; read -r _ <finished; sleep 0.3' \
    2>messages.txt
kill "$(cat outsider)" "$(cat resident)"
rm ready go finished
