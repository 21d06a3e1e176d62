"""A lock between processes that ends with its holder."""

import os
import sys
from pathlib import Path

if sys.platform == "win32":
    from filelock import FileLock

    class ProcessLock:
        def __init__(self, path: Path) -> None:
            self._lock = FileLock(path, timeout=0, thread_local=False)

        def try_to_acquire(self) -> bool:
            try:
                self._lock.acquire()
            except TimeoutError:
                return False
            return True

        def release(self) -> None:
            self._lock.release()

else:
    import fcntl

    class ProcessLock:
        """Taken on every call, where filelock's bookkeeping would cost a third of the time."""

        def __init__(self, path: Path) -> None:
            self._path, self._descriptor = path, -1

        def try_to_acquire(self) -> bool:
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                os.close(descriptor)
                if isinstance(error, BlockingIOError):
                    return False
                raise
            self._descriptor = descriptor
            return True

        def release(self) -> None:
            # Closing alone would leave it held by a child that a tool has forked.
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
