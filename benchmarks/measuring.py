"""What a whole process costs. POSIX only."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path

from peers import QUIET

HEEDFUL = Path(sys.executable).with_name("heedful")


@dataclass(frozen=True)
class Cost:
    cpu: float
    """Seconds of user and system time, with that of its children."""
    wall: float
    megabytes: float
    """The peak of the largest process."""


def cost_of(*command, cwd=None, **variables) -> Cost:
    environment = os.environ | QUIET | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    # A child's peak starts from its parent's size, so a small parent stands in between.
    watcher = [sys.executable, "-S", Path(__file__).with_name("usage.py")]
    with tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        done = subprocess.run(
            [*watcher, *map(str, command)],
            cwd=cwd,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
        wall = time.perf_counter() - began
        if done.returncode:
            errors.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read().decode()[-3000:]}")
    cpu, megabytes = map(float, done.stdout.split())
    return Cost(cpu, wall, megabytes)


def in_turns(rounds, *measures) -> list[Cost]:
    """Medians. The measures alternate, so that a machine's moods fall on all alike."""
    costs = [[measure() for measure in measures] for _ in range(rounds)]
    return [
        Cost(*map(statistics.median, zip(*map(astuple, own), strict=True)))
        for own in zip(*costs, strict=True)
    ]
