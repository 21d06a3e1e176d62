"""What git's commands would list, as far as another command may act on it.

A question to git is built here from options that are known to only read. The command's own words
are never passed on as options.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from heedful.shell.values import UNSEEN, Stream, ancestors, is_under

if TYPE_CHECKING:
    from heedful.shell.checkout import Checkout
    from heedful.shell.git_call import GitCall

_HARMLESS = {
    "ls-files": r"-[ocmdiz]+|--(others|cached|modified|deleted|ignored|exclude-standard|directory)",
    "diff": r"-z|--(name-only|name-status|cached|staged|relative|diff-filter=\w+)",
    "status": r"-[sz]+|-u(no|all|normal)?|--(short|porcelain|ignored|untracked-files=\w+)",
    "branch": r"-[ar]|--(list|show-current|(no-)?merged(=[\w/.]+)?|format=[%()\w: ]+)",
    "for-each-ref": r"--((no-)?merged(=[\w/.]+)?|format=[%()\w: ]+)",
    "rev-parse": r"--(show-toplevel|abbrev-ref|short|git-dir|verify)",
    "tag": r"-l|--list",
    "stash": r"--format=%g?[dH]",
    "worktree": r"--porcelain",
    "merge-base": "(?!)",
}


def output_of(call: "GitCall") -> Stream:
    if call.shell.files.disk is None:
        return UNSEEN
    if call.name == "diff" and not call.has("--name-only", "--name-status", "--stat", "--quiet"):
        return _patch(call)
    if call.name == "archive":
        return _archive(call)
    if call.name == "show" and len(call.operands) == 1 and ":" in call.operands[0]:
        return Stream(
            lambda: _ask(call, ["cat-file", "blob", "--end-of-options", call.operands[0]])
        )
    options = [each for each in call.words if each[:1] == "-" and each != "--"]
    if (
        call.name in _HARMLESS
        and call.operands[:1] != ["show"]
        and all(re.fullmatch(_HARMLESS[call.name], each) for each in options)
    ):
        return Stream(lambda: _ask(call, [call.name, *call.words]))
    return UNSEEN


def _ask(call: "GitCall", words: Sequence[str]) -> str | None:
    if call.checkout is None:
        return None
    answer = call.checkout.repository.ask(*words, folder=call.folder)
    return (answer or "").replace("\0", "\x1e")


def _patch(call: "GitCall") -> Stream:
    """A patch holds the changes that it shows."""
    if not call.shell.is_output_kept or (checkout := call.checkout) is None:
        return UNSEEN
    revisions = [
        each for each in call.operands[: call.arguments.dashes] if checkout.commit_of(each)
    ]
    chosen = call.chosen([each for each in call.operands if each not in revisions])
    if call.has("--cached", "--staged"):
        return Stream(
            None, (s for path, held in checkout.index.items() if chosen(path) for s in held)
        )
    if len(revisions) > 1 or any(".." in each for each in call.operands):
        return UNSEEN
    shown = [
        path
        for path in checkout.dirty(chosen)
        if checkout.is_tracked(path)
        and (revisions or call.shell.files.read(path).sources != checkout.index.get(path))
    ]
    return Stream(
        None, (source for path in shown for source in call.shell.files.read(path).sources)
    )


def _archive(call: "GitCall") -> Stream:
    from heedful.shell.archives import Archive

    checkout = call.checkout
    if (
        checkout is None
        or not call.operands
        or not (commit := checkout.commit_of(call.operands[0]))
    ):
        return UNSEEN
    chosen, prefix = call.chosen(call.operands[1:]), call.arguments.value("--prefix") or ""
    paths = filter(chosen, checkout.repository.files_of(commit))
    return Archive({prefix + posixpath.relpath(each, call.folder): UNSEEN for each in paths})


def cleaned(call: "GitCall", checkout: "Checkout") -> Iterator[str]:
    """What `git clean` takes."""
    codes = ("!!",) if call.has("-X") else ("??", "!!") if call.has("-x") else ("??",)
    spared = [each.strip("/") for each in call.arguments.all("-e", "--exclude")]
    specs = [call.path(each) for each in call.operands]
    chosen = call.chosen(call.operands or ["."])
    inside_ignored = [each for each in specs if checkout.code_of(each) == "!!"]
    if call.has("-X"):  # it then takes the whole ignored folder
        listed = checkout.repository.status
        inside_ignored = [p for each in inside_ignored for p in ancestors(each) if p in listed]
    for path in [*checkout.dirty(chosen), *inside_ignored]:
        relative = path[len(checkout.root) :]
        is_spared = any(fnmatchcase(f"{relative}/", f"*/{each}/*") for each in spared)
        if call.has("-X"):  # there, a pattern counts as ignored, and one with ! as not
            is_kept = any(
                fnmatchcase(f"{relative}/", f"*/{e[1:]}/*") for e in spared if e[:1] == "!"
            )
            is_taken = (checkout.code_of(path) == "!!" or is_spared) and not is_kept
        else:
            is_taken = checkout.code_of(path) in codes and not is_spared
        is_reached = (
            call.has("-d") or bool(specs) or not _is_in_an_untracked_folder(call, checkout, path)
        )
        if is_taken and is_reached and not checkout.is_tracked(path):
            is_doubly_forced = len(call.arguments.all("-f", "--force")) > 1
            yield from [path] if is_doubly_forced else checkout.without_repositories(path)


def _is_in_an_untracked_folder(call: "GitCall", checkout: "Checkout", path: str) -> bool:
    if call.shell.files.is_a_folder(path):
        return True
    folders = [each for each in ancestors(posixpath.dirname(path)) if is_under(each, call.folder)]
    return not call.has("-X") and not checkout.untracked_folders.isdisjoint(folders)


def remote_is_kept(call: "GitCall", remote: str, specs: Sequence[str]) -> bool:
    """Whether the remote's commits, as last fetched, stay elsewhere or were once this branch's."""
    checkout = call.checkout
    assert checkout is not None
    repository = checkout.repository
    for spec in specs or ["HEAD"]:
        name = spec.rpartition(":")[2].removeprefix("refs/heads/")
        name = checkout.head.removeprefix("refs/heads/") if name == "HEAD" else name
        if (tip := checkout.refs.get(ref := f"refs/remotes/{remote}/{name}")) is None:
            return False
        others = [commit for each, commit in checkout.refs.items() if each != ref]
        if call.has("--force-with-lease"):
            others += (
                repository.ask("rev-list", "-g", "-200", f"refs/heads/{name}", "--") or ""
            ).split()
        if repository.only_on([tip], others)[0]:
            return False
    return True
