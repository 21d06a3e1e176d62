"""Installs Heedful as a user would, outside the checkout, and tries it. Needs uv and an index."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_PACKAGES, MOST_MEGABYTES = 30, 80


def run(*command, status=0):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8")
    if done.returncode != status:
        sys.exit(f"{command} ended with {done.returncode}:\n{done.stderr}")
    return done


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def check(installer, source, python):
    home = Path("env").resolve()
    scripts = home / ("Scripts" if os.name == "nt" else "bin")
    if source == "wheel":
        run("uv", "build", "--wheel", "--out-dir", "dist", ROOT)
    wanted = next(Path("dist").glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    run("uv", "venv", "--python", python, *["--seed"] * (installer == "pip"), home)
    listing = ["uv", "pip", "list", "--format", "json", "-p", home]
    packages, size = -len(json.loads(run(*listing).stdout)), -megabytes(home)
    if installer == "pip":
        run(scripts / "python", "-m", "pip", "install", wanted)
    else:
        run("uv", "pip", "install", "--compile-bytecode", "-p", home, wanted)
    packages, size = packages + len(json.loads(run(*listing).stdout)), size + megabytes(home)
    if packages > MOST_PACKAGES or size > MOST_MEGABYTES:
        sys.exit(f"The core install has grown to {packages} packages and {size:.0f} MB.")
    run(scripts / "heedful", "demo")

    priced = [scripts / "heedful", "run", "careful", "--model", "openai/gpt-4.1", "--dry-run"]
    priced += ["--limit", 1, "--max-cost", 1]
    advice = run(*priced, status=2).stderr.partition("Install it with: ")[2]
    run(*shlex.split(advice.replace("\\", "/")))
    run(*priced)
    version = run(scripts / "python", "--version").stdout.strip()
    print(f"{installer}, {source}, {version}: {packages} packages, {size:.0f} MB with bytecode")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--installer", choices=("uv", "pip"), default="uv")
    parser.add_argument("--source", choices=("wheel", "git"), default="wheel")
    parser.add_argument("--python", default=sys.executable)
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        try:
            check(**vars(settings))
        finally:
            os.chdir(ROOT)
