"""Looks for input on which reading takes more than linear time. Prints each reader's worst."""

import contextlib
import json
import re
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support import parsers

SMALL, FACTOR = 5_000, 8
PROSE = (parsers.call_strings, parsers.calculator, parsers.questions_in_prose)
OTHERS = (parsers.calendar_prose, parsers.mcp_framing, parsers.json_files, parsers.policies)


def seconds(read, text):
    began = time.process_time()
    read(text)
    return time.process_time() - began


def repeated_pieces(read):
    """Each word of the sound texts, and each pair of words, over and over in its own place."""
    seen = set()
    for text in parsers.SEEDS[read]:
        starts = [found.start() for found in re.finditer(r"\w+|\W", text)]
        ends = [*pairwise(starts), *zip(starts, starts[2:], strict=False)]
        for start, end in ends:
            if (piece := text[start:end]) not in seen:
                seen.add(piece)
                yield (
                    piece,
                    lambda n, a=text[:start], b=piece, c=text[end:]: a + b * (n // len(b)) + c,
                )


def repeated_items(read):
    """Each list of the sound records, and each file of them, made long."""

    def lists(value, path):
        if isinstance(value, list) and value:
            yield path
        if isinstance(value, list | dict):
            for key in value if isinstance(value, dict) else range(len(value)):
                yield from lists(value[key], (*path, key))

    def grown(text, path, size):
        inner = records = [json.loads(line) for line in text.splitlines()]
        for key in path:
            inner = inner[key]
        inner *= 4 * size // len(json.dumps(inner)) + 1
        return "\n".join(map(json.dumps, records))

    for number, text in enumerate(parsers.SEEDS[read]):
        for path in lists([json.loads(line) for line in text.splitlines()], ()):
            yield (number, *path), lambda n, text=text, path=path: grown(text, path, n)


def main():
    plans = dict.fromkeys((*PROSE, *OTHERS), repeated_pieces)
    plans |= {parsers.logs: repeated_items, parsers.results: repeated_items}
    for read, plan in plans.items():
        if read.__name__ not in (sys.argv[1:] or [read.__name__]):
            continue
        found = []
        for name, text in plan(read):
            read(text(1))
            small, large = (seconds(read, text(size)) for size in (SMALL, SMALL * FACTOR))
            # Shorter times are mostly noise.
            found += [(large / small, large, name)] * (large > 0.03)
        for growth, large, name in sorted(found, key=lambda each: -each[0])[:5]:
            result = f"{growth:.0f}× the time ({large:.1f} s)"
            print(f"{read.__name__}: {FACTOR}× the text, {result}, {name!r}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        main()
