"""The rules that a proxy or server enforces, kept up with their files, and its conversations."""

import asyncio
import secrets
import sys
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from heedful.errors import HeedfulError
from heedful.files.state import make_private_folder, name_of
from heedful.live.conversations import Conversations
from heedful.live.rules import Rules
from heedful.live.signals import Signals
from heedful.live.waiting import soon
from heedful.policy.packs import GuardChoice, is_a_file
from heedful.policy.toml import read_policy
from heedful.recordings.opening import is_a_database, open_store
from heedful.recordings.places import default_folder
from heedful.recordings.stores import StoreError
from heedful.trace.phrases import did_you_mean, printable
from heedful.unasked.gate import unasked

_SETTLING = 0.2
"""Seconds for which an edited file must stay as it is. Half a policy may be a valid, looser one."""


def tell(text: str) -> None:
    """To the proxy's operator."""
    with suppress(OSError):
        print(f"heedful: {printable(text)}", file=sys.stderr, flush=True)


def _files_of(named: Sequence[str]) -> list[Path]:
    """Even those that are broken or missing, since they may be repaired."""
    files = [Path(name) for name in named if is_a_file(name)]
    for policy in [each for each in files if each.suffix.lower() != ".py"]:
        with suppress(HeedfulError):
            files += [Path(name) for name in read_policy(policy).named if is_a_file(name)]
    return files


class Enforcement:
    def __init__(
        self,
        named: Sequence[str],
        record: str | None,
        masked: Sequence[str],
        *,
        observe: bool,
        signals: Signals | None = None,
        host: str = "proxy",
    ) -> None:
        self._host = host
        self._named, self._masked, self._observe = named, masked, observe
        self.is_recording, self._writing = record is not None, asyncio.Lock()
        rules = self._read()
        try:
            if not is_a_database(record):
                make_private_folder(record or default_folder())
        except OSError as error:
            raise HeedfulError(f"{error.filename} cannot be written: {error.strerror}.") from None
        self.conversations = Conversations(rules, open_store(record or default_folder()), signals)

    @property
    def rules(self) -> Rules:
        return self.conversations.rules

    def _read(self) -> Rules:
        self._files = _files_of(self._named)
        self._stamps = self._stamps_now()
        rules = Rules.of(GuardChoice(self._named), masked=self._masked, observes=self._observe)
        rules.check_host(self._host, tell)
        gates = rules.guard.gates
        if self._host == "proxy" and any(each.name == unasked.name for each in gates):
            tell(
                "the proxy hears no user, so unasked cannot tell what was requested or invented. "
                "It asks about repeats, placeholders, leaks, and values that a result ordered."
            )
        self.names = {*rules.declarations, *(name for each in gates for name in each.named_tools)}
        """Of the tools that the policy speaks of."""
        self._warned_of: set[str] = set()
        return rules

    def _stamps_now(self) -> list[tuple[float, int, int]]:
        stamps = []
        for path in self._files:
            try:
                status = path.stat()
                stamps.append((status.st_mtime, status.st_size, status.st_ino))
            except OSError:
                stamps.append((0, 0, 0))
        return stamps

    async def refresh(self) -> None:
        """Reads the files again if any was edited."""
        while (stamps := self._stamps_now()) != self._stamps:
            if not 0 <= time.time() - max(stamps)[0] < _SETTLING:
                self._reload()
                return
            await asyncio.sleep(_SETTLING / 4)

    def _reload(self) -> None:
        try:
            self.conversations.use(self._read())
        except HeedfulError as error:
            tell(f"the edited rules were not loaded, and the old ones stay in force. {error}")
        else:
            tell("the edited rules are now in force.")

    @asynccontextmanager
    async def writing(self, patience: float) -> AsyncIterator[None]:
        """What a lookup saw is shared by all conversations, so their writes must take turns too."""
        async with AsyncExitStack() as held:
            if any(gate.looks_up for gate in self.rules.guard.gates):
                try:
                    async with asyncio.timeout(patience):
                        await held.enter_async_context(self._writing)
                except TimeoutError:
                    raise HeedfulError("Another call has yet to end.") from None
            yield

    def warn_of_unlisted(self, listed: set[str]) -> None:
        """Only a warning, since a server may add tools later or hide them from some callers."""
        unlisted = {name for gate in self.rules.guard.gates for name in gate.unmatched(listed)}
        for name in sorted(unlisted - self._warned_of):
            tell(
                f"a rule is on {name}, which the server does not list.{did_you_mean(name, listed)}"
            )
        self._warned_of |= unlisted

    def unnamed(self) -> str:
        return f"unnamed-{secrets.token_hex(8)}"

    def end(self, id: str) -> None:
        """For one that nobody can come back to. It is kept only if recording was asked for."""
        self.conversations.forget(id)
        if not self.is_recording:
            soon(self.conversations.store, self._remove, id)

    def _remove(self, id: str) -> None:
        with suppress(StoreError):
            self.conversations.store.remove(name_of(id))
