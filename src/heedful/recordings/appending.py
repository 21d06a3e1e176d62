"""Adds lines to a recording in a folder, without reading it and without a session.

It is for lines that need no ruling, in a process that has no time to import more. A session that
comes later reads them like its own.
"""

import json
import os
import time
from collections.abc import Sequence
from typing import Any

from heedful.files.process_lock import ProcessLock
from heedful.files.state import make_private_folder, name_of
from heedful.recordings.places import FORMAT, WRITING_LOCK


def append(folder: str, context: dict[str, Any], lines: Sequence[dict[str, Any]]) -> bool:
    """False if the recording does not end in a whole line. A session must then look at it."""
    conversation = context["conversation"]
    opening = {"type": "opening", "heedful_recording": FORMAT, "conversation": conversation}
    make_private_folder(folder)
    (lock := ProcessLock(os.path.join(folder, WRITING_LOCK))).acquire()
    try:
        path = os.path.join(folder, f"{name_of(conversation)}.jsonl")
        with open(path, "ab+", buffering=0, opener=lambda p, how: os.open(p, how, 0o600)) as file:
            if size := file.seek(0, os.SEEK_END):
                file.seek(size - 1)
                if file.read(1) != b"\n":
                    return False
            whole = [*([] if size else [opening | {"context": context}]), *lines]
            timed = (
                json.dumps(each | {"time": time.time()}, separators=(",", ":")) for each in whole
            )
            content = "".join(f"{each}\n" for each in timed).encode()
            if file.write(content) != len(content):
                file.truncate(size)
                raise OSError("the disk is full")
        return True
    finally:
        lock.release()
