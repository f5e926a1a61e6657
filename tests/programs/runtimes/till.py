"""A Python program in several scenes. Each prints what it has measured, as JSON."""

import json
import os
import sys
import threading
import time
import zlib


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(2000))


class Till:
    def descend(self, depth, then):
        return self.descend(depth - 1, then) if depth else then()


def nap():
    time.sleep(0.3)  # napping


def squeeze():
    noise, end = os.urandom(1 << 18), time.monotonic() + 0.3
    while time.monotonic() < end:
        zlib.compress(noise)


def größe():
    spin(0.3)


def timed(*functions):
    spent = {}
    for function in functions:
        start = time.monotonic()
        Till().descend(2, function)
        spent[function.__name__] = 1000 * (time.monotonic() - start)
    return spent


def basics():
    return timed(nap, squeeze, größe)


def deep():
    sys.setrecursionlimit(2000)
    return Till().descend(1000, lambda: timed(nap, größe))


def hog():
    spin(0.6)


def contend(count=2):
    names = (f"a-thread-with-a-long-name-{n + 1}" for n in range(count))
    threads = [threading.Thread(target=hog, name=name) for name in names]
    start = time.monotonic()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    held = time.monotonic() - start
    return {"held": 1000 * held} | timed(nap, squeeze)


def crowd():
    """Of two threads, one runs for as long as the other waits. Here the waits lead."""
    return contend(5)


def churn():
    """Each pair of functions is freed before the next takes its place."""
    for n in range(400):
        code = f"def outer_{n}(): inner_{n}()\ndef inner_{n}(): spin(0.001)\nouter_{n}()"
        names = {"spin": spin}
        exec(code, names)
        names.clear()
    return {}


def wait_for_event():
    threading.Event().wait()


def forked_work():
    spin(0.3)


def attach():
    for n in range(3):
        arguments = (n, wait_for_event)
        name = f"sleeper-at-depth-{n}"
        threading.Thread(target=Till().descend, args=arguments, name=name, daemon=True).start()
    time.sleep(0.1)
    print("ready", flush=True)
    sys.stdin.readline()
    if not os.fork():
        forked_work()
        os._exit(0)
    os.wait()
    print("done", flush=True)
    sys.stdin.readline()


print(json.dumps(globals()[sys.argv[1]]()))
