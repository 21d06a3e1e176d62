"""A lock that threads and asyncio tasks can wait for side by side, first come first served."""

import asyncio
import threading
from collections import deque
from concurrent.futures import Future


class FairLock:
    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._queue: deque[tuple[Future[None], int]] = deque()
        """The first holds the lock. Each stands with the thread that it runs on."""

    def enter(self) -> None:
        with self._mutex:
            if any(thread == threading.get_ident() for _, thread in self._queue):
                raise RuntimeError(
                    "a plain call cannot wait for an async one on the same thread; make both async"
                )
            turn = self._join()
        try:
            turn.result()
        except BaseException:
            self._drop(turn)
            raise

    async def enter_async(self) -> None:
        with self._mutex:
            turn = self._join()
        try:
            if not turn.done():
                await asyncio.shield(asyncio.wrap_future(turn))
        except BaseException:
            self._drop(turn)
            raise

    def try_to_enter(self) -> bool:
        with self._mutex:
            return not self._queue and self._join().done()

    def leave(self) -> None:
        self._drop(self._queue[0][0])

    def _join(self) -> Future[None]:
        turn: Future[None] = Future()
        self._queue.append((turn, threading.get_ident()))
        if len(self._queue) == 1:
            turn.set_result(None)
        return turn

    def _drop(self, turn: Future[None]) -> None:
        with self._mutex:
            self._queue = deque(each for each in self._queue if each[0] is not turn)
            if self._queue and not self._queue[0][0].done():
                self._queue[0][0].set_result(None)
