"""One hot function and one wait. Prints the milliseconds spent in each."""

import time


def hot_loop() -> None:
    end = time.monotonic() + 0.12
    while time.monotonic() < end:
        sum(range(20000))


def known_wait() -> None:
    time.sleep(0.1)


hot = wait = 0.0
for _ in range(5):
    start = time.monotonic()
    hot_loop()
    middle = time.monotonic()
    known_wait()
    hot += middle - start
    wait += time.monotonic() - middle
print(f'{{"hot": {hot * 1000}, "wait": {wait * 1000}}}')
