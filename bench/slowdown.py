"""How much each recorder slows a workload, and what the recorder itself uses meanwhile."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import common
import procfs
from books import time_lost
from common import LOOPBACK, Command, Figure
from recorders import BARE, BPF, OFFCPUTIME, PERF_997, PERF_TRIO, TRACEPOINTS, Session, attached
from rig import Rig
from rounds import Spread, interleave

PERCENT = "{:+.1%}"
NANOSECONDS = "{:,.0f} ns"


@dataclass(frozen=True)
class Work:
    """What a workload did in one window."""

    per_second: float
    requests: int = 0
    p99_ms: float = 0


@dataclass(frozen=True)
class Trial:
    work: Work
    target_cpu_seconds: float
    recorder_cpu_seconds: float
    session: Session


Trials = dict[str, list[Trial]]


def compare(rig: Rig, title: str, pid: int, names: list[str], work: Callable[[], Work]) -> Trials:
    def trial(name: str) -> Trial:
        with attached(name, pid, rig.folder, rig.on_other_cpus) as session:
            target_before, recorder_before = procfs.cpu_seconds(pid), session.cpu_seconds()
            done = work()
            target_cpu = procfs.cpu_seconds(pid) - target_before
            return Trial(done, target_cpu, session.cpu_seconds() - recorder_before, session)

    return interleave(title, [BARE, *names], rig.rounds, trial)


@cache
def ping_pong_trials(rig: Rig) -> Trials:
    names = [BPF, TRACEPOINTS, OFFCPUTIME, PERF_TRIO]
    with rig.workload("ping_pong", rig.on_own_cpu) as target:
        return compare(rig, "ping-pong", target.pid, names, lambda: Work(target.rate(rig.seconds)))


@cache
def loop_trials(rig: Rig) -> Trials:
    names = [BPF, PERF_997]
    with rig.workload("cpu_loop", rig.on_own_cpu) as target:
        return compare(rig, "loop", target.pid, names, lambda: Work(target.rate(rig.seconds)))


@cache
def redis_trials(rig: Rig) -> Trials:
    def load(port: int, requests: int) -> Work:
        client: Command = ["redis-benchmark", "-h", LOOPBACK, "-p", port, "-t", "get", "--csv"]
        output = common.output_of([*rig.on_other_cpus, *client, "-n", requests])
        (row,) = csv.DictReader(output.splitlines())
        return Work(float(row["rps"]), requests, float(row["p99_latency_ms"]))

    with common.redis_server(rig.folder, rig.on_own_cpu) as (pid, port):
        common.output_of(["redis-cli", "-h", LOOPBACK, "-p", port, "set", "key:__rand_int__", "x"])
        requests = round(load(port, 20_000).per_second * rig.seconds)
        return compare(
            rig, "redis", pid, [BPF, OFFCPUTIME, PERF_TRIO], lambda: load(port, requests)
        )


def against_bare(
    trials: Trials, change: Callable[[Trial, Trial], float], style: str
) -> dict[str, Spread]:
    """Compares each trial with the one of the same round that had no recorder."""
    return {
        name: Spread(map(change, each, trials[BARE]), style)
        for name, each in trials.items()
        if name != BARE
    }


def added_ns(trial: Trial, bare: Trial) -> float:
    return 1e9 / trial.work.per_second - 1e9 / bare.work.per_second


def slowdown(trial: Trial, bare: Trial) -> float:
    return bare.work.per_second / trial.work.per_second - 1


def listed(spreads: dict[str, Spread], names: Sequence[str]) -> str:
    return "; ".join(f"{name}: {spreads[name]}" for name in names)


def switch_cost(rig: Rig, ours: str, peer: str, numerator: int, denominator: int) -> Figure:
    added = against_bare(ping_pong_trials(rig), added_ns, NANOSECONDS)
    return Figure(
        f"Ping-pong, added per switch, on {'bpf' if ours == BPF else 'tracepoints'}",
        str(added[ours]),
        listed(added, [peer]),
        f"{added[ours].median / added[peer].median:.2f} of the peer's",
        f"at most {numerator}/{denominator}",
        added[ours].median * denominator <= added[peer].median * numerator,
    )


def ping_pong(rig: Rig) -> list[Figure]:
    trials = ping_pong_trials(rig)
    bare = Spread((1e9 / trial.work.per_second for trial in trials[BARE]), NANOSECONDS)
    return [
        Figure("Ping-pong, one switch", "", f"{BARE}: {bare}", "", "", None),
        switch_cost(rig, BPF, OFFCPUTIME, 1, 4),
        switch_cost(rig, BPF, PERF_TRIO, 1, 10),
        time_lost("Ping-pong on bpf", [trial.session for trial in trials[BPF]]),
    ]


def tracepoints(rig: Rig) -> list[Figure]:
    sessions = [trial.session for trial in ping_pong_trials(rig)[TRACEPOINTS]]
    return [
        switch_cost(rig, TRACEPOINTS, PERF_TRIO, 2, 3),
        time_lost("Ping-pong on tracepoints", sessions),
    ]


def loop(rig: Rig) -> list[Figure]:
    slower = against_bare(loop_trials(rig), slowdown, PERCENT)
    met = slower[BPF].median <= slower[PERF_997].median
    peer = listed(slower, [PERF_997])
    return [Figure("CPU-bound loop, slowdown", str(slower[BPF]), peer, "", "at most perf's", met)]


def redis(rig: Rig) -> list[Figure]:
    def cpu_per_request(trial: Trial) -> float:
        return trial.target_cpu_seconds / trial.work.requests

    losses: dict[str, Callable[[Trial, Trial], float]] = {
        "throughput lost": lambda trial, bare: 1 - trial.work.per_second / bare.work.per_second,
        "p99 added": lambda trial, bare: trial.work.p99_ms / bare.work.p99_ms - 1,
        "CPU per request added": lambda t, bare: cpu_per_request(t) / cpu_per_request(bare) - 1,
    }
    trials, peers = redis_trials(rig), [OFFCPUTIME, PERF_TRIO]
    bare_rate = Spread((trial.work.per_second for trial in trials[BARE]), "{:,.0f}")
    figures = [Figure("Redis, requests a second", "", f"{BARE}: {bare_rate}", "", "", None)]
    for name, change in losses.items():
        loss = against_bare(trials, change, PERCENT)
        aim = f"{'under' if loss[BPF].median < 0.02 else 'over'} the aim of 2%"
        met = all(loss[BPF].median < loss[peer].median for peer in peers)
        figures.append(
            Figure(f"Redis, {name}", str(loss[BPF]), listed(loss, peers), aim, "below each", met)
        )
    return figures


def bystander(rig: Rig) -> list[Figure]:
    """The target is a busy loop on the other CPUs, so that only the hooks touch the bystander."""
    with (
        rig.workload("cpu_loop", rig.on_other_cpus) as target,
        rig.workload("ping_pong", rig.on_own_cpu) as other,
    ):
        names = [BPF, TRACEPOINTS]
        trials = compare(rig, "bystander", target.pid, names, lambda: Work(other.rate(rig.seconds)))
    slower = against_bare(trials, slowdown, PERCENT)
    title = "Another process's ping-pong, slowdown"
    return [
        Figure(
            f"{title} on bpf", str(slower[BPF]), "", "", "at most 5%", slower[BPF].median <= 0.05
        ),
        Figure(f"{title} on tracepoints", str(slower[TRACEPOINTS]), "", "", "", None),
    ]


def recorder(rig: Rig) -> list[Figure]:
    def figure(
        name: str, trials: Trials, value: Callable[[Trial], float], style: str, limit: float = 0
    ) -> Figure:
        spreads = {each: Spread(map(value, trials[each]), style) for each in trials}
        peers = listed(spreads, [each for each in trials if each not in (BARE, BPF, TRACEPOINTS)])
        target = f"under {style.format(limit)}" if limit else ""
        met = spreads[BPF].median < limit if limit else None
        return Figure(f"Recorder's {name}", str(spreads[BPF]), peers, "", target, met)

    def cpu_share(trial: Trial) -> float:
        return trial.recorder_cpu_seconds / trial.target_cpu_seconds

    redis = redis_trials(rig)
    workloads = {"loop": loop_trials(rig), "ping-pong": ping_pong_trials(rig), "Redis": redis}
    return [
        *(
            figure(f"CPU per busy core, {name}", trials, cpu_share, "{:.1%}", 0.02)
            for name, trials in workloads.items()
        ),
        figure("start-up CPU, Redis", redis, lambda t: t.session.startup_cpu_seconds, "{:.2f} s"),
        figure("attach time, Redis", redis, lambda t: t.session.attach_seconds, "{:.2f} s"),
        figure("peak memory, Redis", redis, lambda t: t.session.peak_bytes / 1e6, "{:.0f} MB"),
    ]
