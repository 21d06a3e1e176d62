"""Where recordings lie by default. A hook imports this for every call."""

import os

from heedful.files.state import state_folder

FORMAT = 2
WRITING_LOCK = ".writing.lock"
"""In a folder of recordings. It is held only while a line is written, never while a tool runs."""


def default_folder() -> str:
    return os.path.join(state_folder(), "conversations")
