"""Fuzzes one parser with atheris: `uv run --with atheris tests/fuzz.py logs -max_total_time=60`.

A text that breaks it is saved as `crash-...`. Name that file in place of the flags to try it again.
"""

import os
import random
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["heedful"]):
    from support.mutations import mutated
    from support.parsers import SEEDS


def as_text(data):
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeError:
        return data.decode(errors="replace")


def mutate(data, most, seed):
    if (chance := random.Random(seed)).random() < 0.3:
        return atheris.Mutate(data, most)
    return mutated(as_text(data), chance).encode(errors="surrogatepass")[:most]


def main():
    targets = {target.__name__: target for target in SEEDS}
    if (target := targets.get(sys.argv[1] if sys.argv[1:] else "")) is None:
        sys.exit(f"Name one of: {', '.join(targets)}")
    crashes = [str(Path(word).resolve()) for word in sys.argv[2:] if not word.startswith("-")]
    flags = [f"-artifact_prefix={Path.cwd()}{os.sep}", "-max_len=40000", "-timeout=20"]
    flags += [word for word in sys.argv[2:] if word.startswith("-")]
    os.chdir(tempfile.mkdtemp(prefix="heedful-fuzz-"))
    Path("seeds").mkdir()
    for number, text in enumerate(SEEDS[target]):
        Path("seeds", str(number)).write_text(text, encoding="utf-8")
    arguments = [sys.argv[0], *flags, *(crashes or ["seeds"])]
    atheris.Setup(arguments, lambda data: target(as_text(data)), custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
