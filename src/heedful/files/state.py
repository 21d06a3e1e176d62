"""Where Heedful keeps a user's state. A hook imports this for every call."""

import hashlib
import os
import re
import sys
from contextlib import suppress
from os import PathLike

IGNORE_FILE = ".gitignore"


def state_folder() -> str:
    if named := os.environ.get("HEEDFUL_STATE"):
        return named
    if sys.platform == "linux":  # platformdirs gives the same, and would double a hook's time
        return f"{os.environ.get('XDG_STATE_HOME') or os.path.expanduser('~/.local/state')}/heedful"
    from platformdirs import user_state_dir

    return user_state_dir("heedful")


def make_private_folder(folder: str | PathLike[str]) -> bool:
    """One for conversations: other users cannot read it, and git ignores it. False if it exists."""
    try:
        os.makedirs(folder, mode=0o700)
    except FileExistsError:
        if os.path.isdir(folder):
            return False
        raise
    with suppress(OSError), open(os.path.join(folder, IGNORE_FILE), "w") as file:
        file.write("*\n")
    return True


def name_of(conversation: str) -> str:
    digest = hashlib.sha256(conversation.encode(errors="surrogatepass")).hexdigest()[:16]
    plain = re.sub(r"[^\w.-]+", "_", conversation[:100]).strip("._") or "unnamed"
    return f"{plain[:40]}-{digest}"
