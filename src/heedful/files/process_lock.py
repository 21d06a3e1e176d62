"""A lock between processes that ends with its holder."""

import os
import sys
from contextlib import suppress
from os import PathLike

if sys.platform == "win32":
    from filelock import FileLock

    class ProcessLock:
        def __init__(self, path: str | PathLike[str]) -> None:
            self._lock = FileLock(path, timeout=0, thread_local=False)

        def try_to_acquire(self) -> bool:
            try:
                self._lock.acquire()
            except TimeoutError:
                return False
            return True

        def acquire(self) -> None:
            self._lock.acquire(timeout=-1)

        def release(self, *, remove: bool = False) -> None:
            self._lock.release()  # which removes the file where it can

else:
    import fcntl

    class ProcessLock:
        """Taken on every call, where filelock's bookkeeping would cost a third of the time."""

        def __init__(self, path: str | PathLike[str]) -> None:
            self._path, self._descriptor = path, -1

        def try_to_acquire(self) -> bool:
            try:
                self._take(fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return True

        def acquire(self) -> None:
            self._take(fcntl.LOCK_EX)

        def _take(self, manner: int) -> None:
            while True:
                descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
                try:
                    fcntl.flock(descriptor, manner)
                    if os.fstat(descriptor).st_nlink:  # or its last holder removed it
                        self._descriptor = descriptor
                        return
                except BaseException:
                    os.close(descriptor)
                    raise
                os.close(descriptor)

        def release(self, *, remove: bool = False) -> None:
            if remove:
                with suppress(OSError):
                    os.unlink(self._path)
            # Closing alone would leave it held by a child that a tool has forked.
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)
            os.close(self._descriptor)
