"""Measures Heedful beside its peers and at scale, and prints the tables of docs/evidence.md."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

import scale
import versus

TABLES = {
    ("Work; peer", "Heedful", "Peer", "Ratio"): (
        versus.bfcl,
        versus.tau2,
        versus.log,
        versus.transcripts,
        versus.step,
        versus.guard,
        versus.start,
    ),
    ("Work", "Result"): (scale.growth, scale.commands, scale.workers, scale.flight),
}


def main():
    names = [measure.__name__ for measures in TABLES.values() for measure in measures]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"any of: {', '.join(names)} (default: all)")
    parser.add_argument("--rounds", type=int, default=7, help="runs to take the median of")
    parser.add_argument(
        "--corpus",
        type=Path,
        default=os.environ.get("HEEDFUL_CORPUS", Path(__file__).parents[2] / "shared/corpus"),
        help="real runs; without them, scripted ones stand in",
    )
    settings = parser.parse_args()
    if unknown := set(settings.only) - set(names):
        parser.error(f"there is no benchmark {min(unknown)}")
    corpus = settings.corpus.resolve() if settings.corpus.is_dir() else None
    runs = "real runs" if corpus else "scripted runs only"
    print(
        f"{os.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}, {runs}"
    )
    for headings, measures in TABLES.items():
        if chosen := [each for each in measures if each.__name__ in (settings.only or names)]:
            print(f"\n| {' | '.join(headings)} |\n|---|" + "--:|" * (len(headings) - 1))
        for measure in chosen:
            with tempfile.TemporaryDirectory() as work:
                for row in measure(Path(work), corpus, settings.rounds):
                    print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
