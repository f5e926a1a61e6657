#!/bin/sh
# A guest's first process: runs each job in a folder of its own, then hands all folders to the host.
set -eu
export PATH=/usr/local/bin:/bin

if [ $$ = 1 ]; then
    /bin/busybox mkdir -p /proc /sys /dev /tmp /results
    /bin/busybox --install -s /bin
    chmod 1777 /tmp
    mount -t proc none /proc
    mount -t sysfs none /sys
    mount -t devtmpfs none /dev
    mount -t tracefs none /sys/kernel/tracing
    mount -t cgroup2 none /sys/fs/cgroup
    while read -r module; do
        insmod "$module"
    done </plan/modules
    # That unit runs this script again.
    [ ! -x /lib/systemd/systemd ] || exec /lib/systemd/systemd --unit=jobs.service
fi

read -r patience </plan/patience
while read -r job; do
    echo "job $job starts at $(cut -d ' ' -f 1 /proc/uptime) s"
    mkdir -m 777 "/results/$job"
    cd "/results/$job"
    status=0
    timeout -s KILL "$patience" sh -e "/jobs/$job" </dev/null >job.log 2>&1 || status=$?
    echo "$status" >job.status
done </plan/jobs

tar -c -f /dev/vda -C /results .
sync
echo "all jobs are done at $(cut -d ' ' -f 1 /proc/uptime) s"
poweroff -f
