"""The CPU time of entering a recorded conversation, early in it and late."""

import statistics
import sys
import tempfile
import time

import heedful

WINDOW, RESTARTS = 300, 30


@heedful.tool("destructive", idempotent=False)
def pay(number: int) -> str:
    return "Paid."


def measure(record: str) -> None:
    guard = heedful.Guard("no_duplicate_write", record=record)
    guarded, made, entering, calling = guard.wrap(pay), 0, [], []
    for start in (10, 20_000):
        for made in range(made + 1, start + WINDOW):  # noqa: B020
            began = time.process_time()
            with guard.conversation("c"):
                entered = time.process_time()
                guarded(made)
            entering.append(entered - began)
            calling.append(time.process_time() - entered)
            if made == start:
                afresh = [entering_afresh(record) for _ in range(RESTARTS)]
        kept = (entering[-WINDOW:], calling[-WINDOW:], afresh)
        warm, call, cold = (statistics.median(each) * 1e3 for each in kept)
        print(
            f"Call {start:,}: entering {warm:.3f} ms, the call {call:.2f}, a new guard's {cold:.2f}"
        )


def entering_afresh(record: str) -> float:
    began = time.process_time()
    heedful.Guard("no_duplicate_write", record=record).conversation("c")
    return time.process_time() - began


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(sys.argv[1] if sys.argv[1:] else folder)
