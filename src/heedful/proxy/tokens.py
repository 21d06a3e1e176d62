"""A remote server's bearer token, from a command of the user's that signs in."""

import asyncio
import os
import shlex
from contextlib import suppress

from heedful.errors import HeedfulError
from heedful.proxy.upstream import UpstreamError


class TokenCommand:
    def __init__(self, command: str) -> None:
        try:
            self._words = shlex.split(command, posix=os.name == "posix")
        except ValueError as error:
            raise HeedfulError(f"--token-command cannot be read: {error}.") from None
        if not self._words:
            raise HeedfulError("--token-command is empty.")
        self._token: str | None = None
        self._running = asyncio.Lock()

    async def token(self, *, other_than: str | None = None) -> str:
        """The command runs for the first request, and again when the server refuses its token."""
        async with self._running:
            if self._token is None or self._token == other_than:
                self._token = await self._printed()
            return self._token

    async def _printed(self) -> str:
        name, pipes = self._words[0], asyncio.subprocess
        try:
            process = await asyncio.create_subprocess_exec(
                *self._words, stdin=pipes.DEVNULL, stdout=pipes.PIPE
            )
        except OSError as error:
            cause = f"the token command {name} cannot be started: {error.strerror}"
            raise UpstreamError(cause, never_ran=True) from None
        try:
            words = (await process.communicate())[0].decode(errors="replace").split()
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                process.kill()
            raise
        if process.returncode or len(words) != 1:
            fault = (
                f"ended with {process.returncode}"
                if process.returncode
                else "printed no single token"
            )
            raise UpstreamError(f"the token command {name} {fault}", never_ran=True)
        return words[0]
