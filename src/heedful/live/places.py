"""Where recordings lie by default, and what they are named. A hook imports this for every call."""

import hashlib
import os
import re

from heedful.files.state import state_folder

FORMAT = 2
WRITING_LOCK = ".writing.lock"
"""In a folder of recordings. It is held only while a line is written, never while a tool runs."""


def default_folder() -> str:
    return os.path.join(state_folder(), "conversations")


def name_of(conversation: str) -> str:
    digest = hashlib.sha256(conversation.encode(errors="surrogatepass")).hexdigest()[:16]
    plain = re.sub(r"[^\w.-]+", "_", conversation[:100]).strip("._") or "unnamed"
    return f"{plain[:40]}-{digest}"
