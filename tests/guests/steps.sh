# shellcheck shell=sh
# Steps that the jobs of the x86-64 guest share.

TRACING=/sys/kernel/tracing
NOBODY=65534

reset_settings() {
    sysctl -q -w kernel.perf_event_paranoid=2 kernel.perf_event_mlock_kb=516 \
        kernel.kptr_restrict=0 kernel.sched_schedstats=0
    [ -d $TRACING/events ] || mount -t tracefs none $TRACING
    mount -o remount,mode=700,gid=0 $TRACING
}

link_to_disk() {
    if [ ! -d /disk ]; then
        mkdir /disk
        mke2fs -b 4096 -i 65536 /dev/vdb
        mount -t ext4 /dev/vdb /disk
    fi
    ln -s "/disk/$$" "$1"
}

as_root() {
    "$@"
}

as_plain() {
    /usr/bin/setpriv --reuid=$NOBODY --regid=$NOBODY --clear-groups "$@"
}

as_perfmon() {
    as_plain --inh-caps=+perfmon --ambient-caps=+perfmon "$@"
}

# Usage: keep NAME COMMAND...    Leaves NAME.out, NAME.err and NAME.status.
keep() {
    name=$1
    shift
    status=0
    "$@" >"$name.out" 2>"$name.err" || status=$?
    echo $status >"$name.status"
}

# Usage: attempt NAME PREFIX...    Asks doctor, then records.
attempt() {
    stage=$1
    shift
    keep "$stage.doctor" "$@" latmap doctor
    # shellcheck disable=SC2086 # several options
    keep "$stage.record" "$@" latmap record -o "$stage.data" $SAMPLING -- "$PROGRAMS/work_nap" 200
}

# Usage: attempt_system NAME PREFIX...
attempt_system() {
    stage=$1
    shift
    keep "$stage.system" "$@" latmap record -o "$stage.system.data" --call-graph fp -d 20ms -a
}

sudo() {
    "$@"
}

prlimit() {
    /usr/bin/prlimit "$@"
}

# Usage: apply_fix NAME FEATURE    Runs the very command that doctor printed.
apply_fix() {
    fix=$(grep -A 2 "^$2  " "$1.doctor.out" | sed -n 's/.*fix: .*run: //p')
    echo "applying: $fix"
    [ -n "$fix" ]
    eval "$fix"
}
