"""Jobs for a guest of two CPUs, in which the second goes offline and comes back while recording."""

from harness.scenario import BACK_ENDS

VISITS = 2


def hotplug_job(back_end: str) -> str:
    """CPU 1 is offline at the start. The program visits it each time that it has come online.

    At last it is taken away while the program runs on it.
    """
    return f"""
        set_online() {{ echo "$1" >/sys/devices/system/cpu/cpu1/online; }}
        await_lines() {{ until [ "$(grep -c ready truth.jsonl)" -ge "$1" ]; do sleep 0.2; done; }}
        written() {{ cat latmap.data/segment-* 2>/dev/null | wc -c; }}
        await_batch() {{
            size=$(written)
            while [ "$(written)" = "$size" ]; do sleep 0.2; done
        }}
        trap 'set_online 1' EXIT
        set_online 0
        mkfifo calls
        : >truth.jsonl
        latmap record --sched {back_end} $SAMPLING -- "$PROGRAMS"/cpu_visit \\
            <calls >>truth.jsonl 2>messages.txt &
        exec 3>calls
        await_lines 1
        for visit in $(seq {VISITS}); do
            set_online 0
            set_online 1
            await_batch
            await_batch
            echo >&3
            await_lines $((visit + 1))
        done
        printf s >&3
        await_lines {VISITS + 2}
        set_online 0
        exec 3>&-
        wait $!
    """


HOTPLUG_JOBS = {f"hotplug-{back_end}": hotplug_job(back_end) for back_end in BACK_ENDS}
