"""Jobs that run fixed_cost under a quota of half a core, set on its cgroup's parent."""

QUOTA_CORES = 0.5

# The server starts after a pause, in which the emulated recorder reads the kernel's symbols.
STEADY = ("--from", "2.3s")

# A controller belongs to one version at a time, so a boot can run only one of these.
SET_UP = {
    1: """top=/tmp/cpu
mkdir $top
mount -t cgroup -o cpu,cpuacct none $top
mkdir -p $top/limited/inner
echo 50000 >$top/limited/cpu.cfs_quota_us""",
    2: """top=/sys/fs/cgroup
echo +cpu >$top/cgroup.subtree_control
mkdir -p $top/limited/inner
echo 50000 100000 >$top/limited/cpu.max""",
}


def quota_job(version: int, milliseconds: int) -> str:
    """Leaves `full` and `light` (at 30% of that rate): the server's output, and a workdir."""
    return f"""{SET_UP[version]}
echo "echo \\$\\$ >$top/limited/inner/cgroup.procs; sleep 2; exec \\"\\$@\\"" >enter
run() {{
    latmap record -o $1.data $SAMPLING -- sh enter "$PROGRAMS"/fixed_cost 1 200000 $2 \\
        {milliseconds} >$1
}}
run full 0
run light "$(awk '{{print 0.3 * $1 / $2}}' full)"
"""
