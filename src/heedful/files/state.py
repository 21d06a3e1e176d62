"""Where Heedful keeps a user's state. A hook imports this for every call."""

import os
import re
import sys
from contextlib import suppress
from os import PathLike

try:  # hashlib loads OpenSSL, which would be a tenth of a hook's time
    sha256 = __import__("_sha2" if sys.version_info >= (3, 12) else "_sha256").sha256
except ImportError:
    from hashlib import sha256

IGNORE_FILE = ".gitignore"


def state_folder() -> str:
    if named := os.environ.get("HEEDFUL_STATE"):
        return os.path.expanduser(named)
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


def digest_of_text(text: str) -> str:
    return str(sha256(text.encode(errors="surrogatepass")).hexdigest()[:16])


def file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text[:100]).strip("._") or "unnamed"


def name_of(conversation: str) -> str:
    return f"{file_name(conversation)[:40]}-{digest_of_text(conversation)}"
