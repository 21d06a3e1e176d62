"""The detector of secrets beside Yelp's detect-secrets: what each finds, and how fast.

    uv run benchmarks/secret_detector.py

Every secret is made up. The peer's checking of secrets online stays off.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from peers import QUIET, program

from heedful.redaction.detector import find_secrets

from support.made_up_keys import sample_texts

_PEER = """
import json, sys, time
began = time.perf_counter()
from detect_secrets import SecretsCollection
from detect_secrets.settings import default_settings
loaded, flagged = time.perf_counter(), []
with default_settings() as settings:
    assert not any("verification" in each for each in settings.filters)
    for path in sys.argv[1:]:
        (found := SecretsCollection()).scan_file(path)
        flagged.append(bool(found))
print(json.dumps([flagged, loaded - began, time.perf_counter() - loaded]))
"""


def main() -> None:
    samples = sample_texts()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{n}.txt") for n in range(len(samples))]
        for path, (text, _) in zip(paths, samples, strict=True):
            path.write_text(text)
        command = [program("detect-secrets", "python"), "-c", _PEER, *paths]
        theirs, loading, taken = json.loads(
            subprocess.check_output(command, env=os.environ | QUIET)
        )
    began = time.perf_counter()
    found = [find_secrets(text.encode()) for text, _ in samples]
    rows = {
        "Heedful": (list(map(bool, found)), time.perf_counter() - began),
        "detect-secrets": (theirs, taken),
    }
    for name, (flagged, seconds) in rows.items():
        pairs = list(zip(flagged, (bool(secrets) for _, secrets in samples), strict=True))
        right, wrong = pairs.count((True, True)), pairs.count((True, False))
        print(
            f"{name}: flagged {right} with a secret and {wrong} without, in {seconds * 1e3:.0f} ms"
        )
    print(f"Importing detect-secrets took {loading * 1e3:.0f} ms.")


if __name__ == "__main__":
    main()
