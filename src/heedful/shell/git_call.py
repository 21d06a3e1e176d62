"""A git command's words, and the checkout that it acts on."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from heedful.shell.state import Shell
from heedful.shell.values import Arguments, Loss, Stream, Verb, is_known, shown

if TYPE_CHECKING:
    from heedful.shell.checkout import Checkout, Chosen

# The options that take a value: the long ones of any command, and the short ones of each.
_LONG_VALUES = (
    "--message --file --source --exclude --orphan --onto --author --date --format --merged "
    "--no-merged --contains --output --branch --depth --points-at"
)
_SHORT_VALUES = {
    "commit": "-m -F -c -C",
    "checkout": "-b -B",
    "switch": "-c -C",
    "clean": "-e",
    "restore": "-s",
    "stash": "-m",
    "tag": "-m -F -u",
    "archive": "-o",
    "worktree": "-b -B",
}


class GitCall:
    """One git command."""

    def __init__(self, shell: Shell, folder: str, words: Sequence[str], given: Stream) -> None:
        self.shell, self.folder, self.given = shell, folder, given
        self.name, self.words = words[0], words[1:]
        self.arguments = Arguments(self.words, f"{_LONG_VALUES} {_SHORT_VALUES.get(self.name, '')}")
        self.has, self.operands = self.arguments.has, self.arguments.operands

    @cached_property
    def checkout(self) -> "Checkout | None":
        """None without a disk or a repository, and if a word is not known."""
        disk, files = self.shell.files.disk, self.shell.files
        if disk is None or not is_known(self.folder) or not all(map(is_known, self.operands)):
            return None
        node = files.find(self.folder)
        if (
            node is None
            or node.real != self.folder
            or not (repository := disk.repository_at(self.folder))
        ):
            return None
        from heedful.shell.checkout import Checkout

        return self.shell.checkouts.setdefault(repository.root, Checkout(repository, files))

    def path(self, word: str) -> str:
        return self.shell.files.path_of(word, self.folder)

    def chosen(self, pathspecs: Sequence[str]) -> "Chosen":
        assert self.checkout is not None
        return self.checkout.chooser(pathspecs, self.folder)

    def notes(self, verb: Verb, words: Sequence[str] = (".",)) -> None:
        for word in words:
            self.shell.files.note(verb, self.path(word))

    def drops(self, what: str) -> None:
        is_blind = self.shell.files.disk is not None and not (
            is_known(what) and is_known(self.folder)
        )
        self.shell.drops(shown(what), Loss("unknown", shown(what)) if is_blind else None)
