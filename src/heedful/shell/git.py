"""Reading a git command, and choosing its handler.

A handler notes what the command's words say, and then does that to the checkout, if there is one.
"""

from collections.abc import Callable, Sequence

from heedful.shell import git_files, git_refs
from heedful.shell.git_call import GitCall
from heedful.shell.git_output import output_of
from heedful.shell.state import Shell
from heedful.shell.values import (
    DONE,
    UNSURE,
    Arguments,
    Exit,
    Stream,
    shown,
)

_READS = """status log diff show blame grep ls-files ls-tree ls-remote rev-parse rev-list describe
    cat-file shortlog merge-base for-each-ref show-ref name-rev check-ignore count-objects fsck help
    version whatchanged range-diff cherry diff-tree diff-index diff-files var verify-commit archive
    merge-tree show-branch""".split()  # noqa: SIM905
_WRITES = """
    fetch pull init config remote notes gc prune repack bisect revert am sparse-checkout lfs
    maintenance symbolic-ref update-index hash-object commit-tree write-tree mktree rerere replace
    pack-refs reflog
    """.split()  # noqa: SIM905
_MAKE_NO_FILES = ("add", "commit", "fetch", "push", "branch", "tag", "clean", "rm", "mv", "config")


def git(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    outer = Arguments(words, "-C -c --git-dir --work-tree --namespace", until_an_operand=True)
    folder = shell.folder
    for each in outer.all("-C", "--work-tree"):
        folder = shell.files.path_of(each, folder, follow=True)
    if not outer.operands or outer.has("--help", "--version"):
        return UNSURE
    call = GitCall(shell, folder, outer.operands, given)
    if call.name == "rev-parse" and shell.checkouts and call.checkout:
        call.checkout.share_new_commits()  # a later step may name them by their hash
    if call.has("--help", "-h") or call.name in _READS or _only_lists(call):
        return _read(call)
    if call.name not in _WRITES and call.name not in _COMMANDS:
        return shell.cannot_tell(f"git {shown(call.name)}")
    shell.is_at_least("write")
    shell.may_have_made_files |= call.name not in _MAKE_NO_FILES
    prunes = (
        call.name == "gc" and call.has("--prune") and call.arguments.value("--prune") != "never"
    )
    if call.name == "reflog" or prunes:
        call.drops("git's record of commits that no branch has")
    if call.name not in _COMMANDS:
        return Exit(None)
    return _COMMANDS[call.name](call) or DONE


def _only_lists(call: GitCall) -> bool:
    first = call.operands[0] if call.operands else ""
    lists = {
        "branch": not first or call.has("-l", "--list", "--merged", "--no-merged", "--contains"),
        "tag": not first or call.has("-l", "--list"),
        "stash": first in ("list", "show"),
        "worktree": first == "list",
        "submodule": first in ("", "status"),
        "remote": first in ("", "show", "get-url"),
        "reflog": first not in ("expire", "delete"),
        "config": call.has("--get", "--list", "-l", "--get-regexp") or len(call.operands) == 1,
        "filter-repo": call.has("--analyze"),
        "apply": call.has("--check", "--stat"),
    }
    is_dry = call.has("--dry-run") or (
        call.name in ("clean", "rm", "push", "add", "mv") and call.has("-n")
    )
    return is_dry or (
        lists.get(call.name, False) and not call.has("-d", "-D", "--delete", "--unset")
    )


def _read(call: GitCall) -> Exit:
    output = output_of(call)
    if file := call.arguments.value("--output", *["-o"] * (call.name == "archive")):
        call.shell.files.write(call.path(file), output)
    return Exit(None, output)


_COMMANDS: dict[str, Callable[[GitCall], Exit | None]] = {
    "add": git_files.add,
    "commit": git_files.commit_staged,
    "reset": git_files.reset,
    "checkout": git_files.switch,
    "switch": git_files.switch,
    "restore": git_files.restore,
    "read-tree": git_files.read_tree,
    "checkout-index": git_files.read_tree,
    "clean": git_files.clean,
    "rm": git_files.remove,
    "mv": git_files.move,
    "stash": git_refs.stash,
    "branch": git_refs.branch,
    "tag": git_refs.branch,
    "update-ref": git_refs.update_ref,
    **dict.fromkeys(("merge", "cherry-pick", "rebase", "bundle", "format-patch"), git_refs.keep),
    "push": git_refs.push,
    "worktree": git_files.worktree,
    "clone": git_files.clone,
    "submodule": git_files.submodule,
    "apply": git_files.apply_diff,
    **dict.fromkeys(("filter-branch", "filter-repo"), git_refs.rewrite),
}
