"""Scripted traffic of every shape, for programs/dialogue.c, and what latmap must make of it."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from harness.recording import Recording

TURNS = 6


@dataclass(frozen=True)
class Dialogue:
    """The client times each request that must be counted. Both say `k` before the recording."""

    server: str
    client: str
    host: str = "127.0.0.1"
    is_untimed: bool = False


def kept_alive(
    server: str, client: str, host: str = "127.0.0.1", untimed: bool = False
) -> Dialogue:
    """On a connection that is older than the recording, and has been used."""
    return Dialogue(
        f"l k a r1 w1 {f'{server} ' * TURNS}e", f"c w1 r1 k g {f'{client} ' * TURNS}", host, untimed
    )


def fresh(server: str, client: str, host: str = "127.0.0.1", untimed: bool = False) -> Dialogue:
    return Dialogue(f"l k a {server} e", f"k g c {client}", host, untimed)


def one_each(server: str, client: str, host: str = "127.0.0.1") -> Dialogue:
    return Dialogue(f"l k g {f'{server} x ' * TURNS}", f"k g {f'c {client} x ' * TURNS}", host)


ASK = "[ w200 r300 ] z3"
ANSWER = "r200 z10 w300"
PROMPTS = ("w20 r20 z10 " * TURNS, "r20 w20 " * TURNS)

DIALOGUES = {
    "ipv4": kept_alive(ANSWER, ASK),
    "ipv6": kept_alive(ANSWER, ASK, "[::1]"),
    "ipv4-wildcard": kept_alive(ANSWER, ASK, "0.0.0.0"),
    "ipv6-wildcard": kept_alive(ANSWER, ASK, "[::]"),
    "unix": kept_alive(ANSWER, ASK, "/"),
    "abstract": kept_alive(ANSWER, ASK, "@"),
    "writev": kept_alive("r200 z10 v300", ASK),
    "sendfile": kept_alive("r200 w100 z10 f200", ASK),
    "sendfile-unix": kept_alive("r200 w100 z10 f200", ASK, "/"),
    "splice": kept_alive("r200 z10 s300", ASK),
    "read-by-splice": kept_alive("S200 z10 w300", ASK),
    "io_uring": kept_alive("r200 z10 u300", ASK),
    "many-sends": kept_alive("r200 w50 z4 w125 z4 w125", ASK),
    "many-segments": kept_alive("r50 r150 w300", "[ w50 z5 w100 z5 w50 r300 ]"),
    "peek-and-vain-read": kept_alive("p1 z10 r200 n w300", ASK),
    "late-read": kept_alive("p1 z10 r100 r100 w300", ASK, "@"),
    "new": fresh(f"{ANSWER} " * TURNS, f"{ASK} " * TURNS),
    "forked": Dialogue(f"l k g F a {ANSWER}", f"k g c {ASK}"),
    "accept-queue": one_each("q z15 a r200 w300", ASK),
    "accept-queue-unix": one_each("q z15 a r200 w300", ASK, "/"),
    "half-closed": one_each("a r200 e z10 w300", "[ w200 h r300 ]"),
    "under-way": Dialogue(f"l k a r200 g w300 {ANSWER} r200 e", f"c w200 k r300 {ASK} w200 z30"),
    "half-sent": Dialogue(f"l k a r100 r100 w300 {ANSWER} e", f"c w100 k g w100 r300 {ASK}"),
    "mysql": fresh(f"w78 r90 z10 w11 {ANSWER}", f"r78 [ w90 r11 ] {ASK}"),
    "pipelined": kept_alive("r200 p1 w300 r200 w300", "w200 z2 w200 r600", untimed=True),
    "pipelined-unix": kept_alive("r200 p1 w300 r200 w300", "w200 z2 w200 r600", "@", True),
    "pipelined-at-once": kept_alive("r400 z5 w300 z5 w300", "w400 r600", untimed=True),
    "multiplexed": kept_alive("r40 w1 r40 r40 w50 z10 w60", "w40 r1 w40 z5 w40 r110", untimed=True),
    "overtaken": fresh("r60 w50 r30 w50 z10 w70 r30 w50", "w60 r50 w30 r120 w30 r50", untimed=True),
    "stream": fresh(f"r200 w100 {'z40 w30 ' * 10}", "w200 r400", untimed=True),
    "slow-stream": fresh("r200 w100 z1900 w30", "w200 r130", untimed=True),
    "late-push": fresh(
        f"{ANSWER} {ANSWER} r200 z40 w100 z1900 w30", f"{ASK} {ASK} w200 r130", untimed=True
    ),
    "old-stream": Dialogue(f"l k a g {'w30 z40 ' * 10}", "c k r300", is_untimed=True),
    "broken-off": fresh(f"r200 w9000 {'z30 W9000 ' * 25}", f"w200 {'r9000 ' * 11}x", untimed=True),
    "server-asks": fresh(*PROMPTS, untimed=True),
    "server-asks-unix": fresh(*PROMPTS, "@", True),
}


def address_of(name: str) -> str:
    host = DIALOGUES[name].host
    if host in "/@":
        return f"@{name}" if host == "@" else f"./{name}.sock"
    return f"{host}:{2000 + list(DIALOGUES).index(name)}"


def dialogue_job(options: str = "") -> str:
    """A shell script. The network namespace has only loopback, so a wildcard reaches no further."""

    def command(side: str) -> str:
        words = [
            word
            for name in DIALOGUES
            for word in (address_of(name), getattr(DIALOGUES[name], side))
        ]
        return f'"$PROGRAMS"/dialogue {shlex.join(words)}'

    return f"""
        cat >sides <<'END'
            ip link set lo up
            /usr/bin/unshare --pid --fork --kill-child {command("server")} >server.out &
            echo $! >pid
            until [ "$(grep -c ready server.out)" = {len(DIALOGUES)} ]; do sleep 0.05; done
            {command("client")} >client.out || :
            touch done
            wait $!
END
        touch server.out client.out
        /usr/bin/unshare --net sh -e sides &
        until [ "$(grep -c ready client.out)" = {len(DIALOGUES)} ]; do sleep 0.05; done
        "$LATMAP" record {options} -p "$(cat pid)" -- \\
            sh -c 'sleep 0.1; touch go; until [ -e done ]; do sleep 0.1; done' ||
            [ $? = 143 ] # the server has ended first, and latmap has stopped the command
        wait $!
        rm -f ./*.sock
    """


def check_dialogue(folder: Path, recording: Recording, name: str) -> None:
    dialogue, address = DIALOGUES[name], address_of(name)
    listeners = {each["address"]: each for each in recording.report["requests"]["listeners"]}
    found = listeners[address]
    assert found["untimed_connections"] == dialogue.is_untimed, found
    lines = map(str.split, (folder / "client.out").read_text().splitlines())
    truth = [int(words[1]) / 1e6 for words in lines if words[0] == address]
    assert found["count"] == found["timed"] == len(truth) == dialogue.client.count("]"), found
    if truth:
        # The client also waits for a CPU, so its clock is only a bound. The scripts take 8 ms.
        assert 7 < found["mean_ms"] <= sum(truth) / len(truth) + 0.01, (found, truth)
        assert found["max_ms"] <= max(truth) + 0.01, (found, truth)
