"""git's commands on the index and the working files."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from heedful.shell.git_call import GitCall
from heedful.shell.repository import IGNORED, UNTRACKED
from heedful.shell.values import (
    DONE,
    FAILED,
    UNSURE,
    Exit,
    ancestors,
    is_under,
)

if TYPE_CHECKING:
    from heedful.shell.checkout import Checkout, Chosen


def add(call: GitCall) -> None:
    if (checkout := call.checkout) and not call.has("-N", "--intent-to-add", "-p"):
        skipped: tuple[str, ...] = (IGNORED,)
        if call.has("-f", "--force"):
            skipped = ()
        elif call.has("-u", "--update"):
            skipped = (IGNORED, UNTRACKED)
        paths = checkout.dirty(call.chosen(call.operands))
        checkout.add([each for each in paths if checkout.code_of(each) not in skipped])


def commit_staged(call: GitCall) -> Exit:
    if checkout := call.checkout:
        chosen = call.chosen(call.operands)
        if call.has("-a", "--all") or call.operands:
            checkout.add(list(filter(checkout.is_tracked, checkout.dirty(chosen))))
        checkout.commit(chosen)
    return Exit(None)


def _revision_and_paths(call: GitCall) -> tuple[str | None, list[str]]:
    operands, dashes = call.operands, call.arguments.dashes
    if dashes is not None:
        return (operands[0] if dashes else None), operands[dashes:]
    if not operands:
        return None, []
    if checkout := call.checkout:
        is_a_path = not checkout.commit_of(operands[0]) and (
            bool(call.shell.files.find(call.path(operands[0])))
            or "*" in operands[0]
            or operands[0][0] == ":"
        )
    else:
        is_a_path = bool(re.search(r"^\.+(/|$)|/$|\*|\.[A-Za-z]\w{0,5}$|^:/", operands[0]))
        is_a_path |= call.has("--ours", "--theirs")
    return (None, operands) if is_a_path else (operands[0], operands[1:])


def reset(call: GitCall) -> Exit | None:
    revision, paths = _revision_and_paths(call)
    if call.has("--hard"):
        call.notes("discards", [call.checkout.root] if call.checkout else ["."])
    if (checkout := call.checkout) is None:
        return None
    commit = checkout.commit_of(revision) if revision and not paths else None
    if revision and not paths and commit is None and not call.has("--hard"):
        return Exit(None)
    if call.has("--hard", "--merge"):
        _force(call, commit, only_staged=call.has("--merge"))
    if commit and call.has("--hard", "--keep", "--merge"):
        own = ("HEAD", "@", checkout.head, checkout.head.removeprefix("refs/heads/"))
        if re.sub(r"[~^]0$", "", revision or "") not in own:
            checkout.abandon(checkout.head)
        checkout.move(checkout.head, commit)
    elif commit:
        checkout.undo_commits(commit, keeps_the_index=call.has("--soft"))
    if not call.has("--soft", "--keep"):
        checkout.unstage(call.chosen(paths))
    return None


def _force(call: GitCall, commit: str | None, *, only_staged: bool = False) -> None:
    """Every tracked file becomes the commit's, and so does an untracked one in its way."""
    checkout = call.checkout
    assert checkout is not None
    staged = set(checkout.index)
    if call.has("--recurse-submodules"):
        _discard_in_submodules(call, lambda path: True)
    checkout.reset(lambda path: path in staged or not only_staged)
    if commit:
        _overwrite_untracked(call, commit, lambda path: True)


def _overwrite_untracked(call: GitCall, commit: str, chosen: "Chosen") -> None:
    checkout = call.checkout
    assert checkout is not None
    if untracked := [each for each in checkout.dirty(chosen) if not checkout.is_tracked(each)]:
        for path in checkout.repository.files_of(commit).intersection(untracked):
            checkout.restore(path, "writes")


def _restore_paths(
    call: GitCall, revision: str | None, paths: Sequence[str], *, index: bool
) -> None:
    call.notes("discards", [each for each in paths if each[:1] != ":"] or ["."])
    if (checkout := call.checkout) is None:
        return
    chosen = call.chosen(paths)
    tracked = list(filter(checkout.is_tracked, checkout.dirty(chosen)))
    if index:
        checkout.unstage(chosen)
    for path in tracked:
        if revision and not index:
            call.shell.files.put(path, None, "discards")
        elif not (call.has("--ours", "--theirs", "-m", "--merge") and is_unresolved(call, path)):
            checkout.restore(path)
    if revision and (commit := checkout.commit_of(revision)):
        _overwrite_untracked(call, commit, chosen)


def is_a_conflict(call: GitCall, path: str) -> bool:
    code = call.checkout and call.checkout.code_of(path)
    return code == "AA" or "U" in (code or "")


def is_unresolved(call: GitCall, path: str) -> bool:
    """It is still as git wrote it, so git can write it again."""
    text = call.shell.files.read(path).text
    return is_a_conflict(call, path) and (text is None or "<<<<<<< " in text)


def _discard_in_submodules(call: GitCall, chosen: "Chosen") -> None:
    if checkout := call.checkout:
        for path in filter(checkout.is_a_repository, checkout.dirty(chosen)):
            if checkout.is_tracked(path):
                call.shell.files.put(path, None, "discards")


def switch(call: GitCall) -> Exit | None:
    made = call.arguments.value("-b", "-B", "-c", "-C", "--orphan")
    revision, paths = (
        (next(iter(call.operands), None), [])
        if made or call.name == "switch"
        else _revision_and_paths(call)
    )
    if paths:
        _restore_paths(call, revision, paths, index=revision is not None)
        return None
    is_forced = call.has("-f", "--force", "--discard-changes")
    if is_forced:
        call.notes("discards", [call.checkout.root] if call.checkout else ["."])
    if (checkout := call.checkout) is None:
        return None
    commit = checkout.commit_of(revision or "HEAD")
    if is_forced:
        _force(call, commit)
    if made:
        if f"refs/heads/{made}" in checkout.refs and not call.has("-B", "-C"):
            return FAILED
        checkout.move(f"refs/heads/{made}", commit)
    if f"refs/heads/{made or revision}" in checkout.refs:
        checkout.head = f"refs/heads/{made or revision}"
    elif revision and commit:
        checkout.head = f"HEAD of {checkout.root}"
        checkout.refs[checkout.head] = commit
    return DONE if commit else Exit(None)


def restore(call: GitCall) -> None:
    is_staged, source = call.has("--staged", "-S"), call.arguments.value("-s", "--source")
    for file in call.arguments.all("--pathspec-from-file"):
        call.operands += (call.given if file == "-" else call.shell.read(file)).lines() or ["."]
    if call.operands and (not is_staged or call.has("--worktree", "-W")):
        _restore_paths(call, source, call.operands, index=is_staged)
    elif call.checkout and call.operands:
        call.checkout.unstage(call.chosen(call.operands))


def read_tree(call: GitCall) -> None:
    if call.name == "checkout-index":
        if call.has("-f", "--force") and not call.has("--prefix"):
            _restore_paths(call, None, call.operands or ["."], index=False)
        return
    if call.has("--reset") and call.has("-u"):
        call.notes("discards")
        if call.checkout:
            _force(call, None)
        return
    # This replaces the index, and leaves the working files alone.
    call.shell.drops("any staged changes that the working files lack")
    if call.checkout:
        call.checkout.unstage(lambda path: True)


def clean(call: GitCall) -> Exit | None:
    if not call.has("-f", "--force"):
        return FAILED
    call.notes("cleans", call.operands or ["."])
    if (checkout := call.checkout) is None:
        return None
    for path in _cleaned(call, checkout):
        call.shell.files.put(path, None, "cleans")
    return None


def remove(call: GitCall) -> Exit | None:
    is_cached = call.has("--cached")
    if not is_cached:
        call.notes("removes" if call.has("-f", "--force") else "edits", call.operands)
        call.shell.is_at_least("destructive")
    if (checkout := call.checkout) is None:
        return None
    dirty = list(filter(checkout.is_tracked, checkout.dirty(call.chosen(call.operands))))
    if dirty and not is_cached and not call.has("-f", "--force"):
        return FAILED
    for path in dirty:
        checkout.untrack(path)
        if not is_cached:
            call.shell.files.put(path, None, "removes")
    return None


def move(call: GitCall) -> Exit:
    from heedful.shell.file_commands import copy

    with call.shell.subshell():
        call.shell.folder = call.folder
        return copy(
            call.shell,
            "mv",
            ["-f" if call.has("-f", "--force") else "-n", *call.operands],
            call.given,
        )
    return UNSURE


def worktree(call: GitCall) -> None:
    action, *rest = call.operands or [""]
    if action == "add" and rest:
        call.shell.files.make_folder(call.path(rest[0]))
        if call.checkout:
            call.checkout.share_new_commits()
    if action != "remove" or not rest or not call.has("-f", "--force"):
        return
    path = call.path(rest[0])
    if checkout := call.checkout:
        known = checkout.repository.worktrees
        path = next(
            (each for each in known if each == path or posixpath.basename(each) == rest[0]), path
        )
        checkout.move(f"HEAD of {path}", None)
        call.shell.worktrees.add(path)
    call.shell.files.remove(path)


def clone(call: GitCall) -> None:
    if call.operands:
        name = posixpath.basename(call.operands[-1].rstrip("/")).removesuffix(".git")
        call.shell.files.make_folder(call.path(call.operands[-1] if call.operands[1:] else name))


def submodule(call: GitCall) -> Exit | None:
    action, *rest = call.operands or ["status"]
    if action == "foreach":
        if re.search(r"--hard|git (?:checkout|restore|clean)\b", " ".join(call.words)):
            call.notes("discards")
            _discard_in_submodules(call, lambda path: True)
        return call.shell.cannot_tell("git submodule foreach")
    if action in ("deinit", "update") and call.has("-f", "--force"):
        call.notes("discards", rest or ["."])
        if call.checkout:
            _discard_in_submodules(call, call.chosen(rest))
    return None


def apply_diff(call: GitCall) -> None:
    """Applied in reverse, a diff of uncommitted changes discards them."""
    patch = (
        call.shell.read(call.operands[0])
        if call.operands and call.operands != ["-"]
        else call.given
    )
    if call.has("-R", "--reverse") and not call.has("--cached") and call.checkout:
        for path in filter(call.checkout.is_tracked, patch.sources):
            call.notes("discards", [path])
            call.checkout.restore(path)


def _cleaned(call: GitCall, checkout: "Checkout") -> Iterator[str]:
    """What `git clean` takes."""
    codes = (
        (IGNORED,) if call.has("-X") else (UNTRACKED, IGNORED) if call.has("-x") else (UNTRACKED,)
    )
    spared = [each.strip("/") for each in call.arguments.all("-e", "--exclude")]
    specs = [call.path(each) for each in call.operands]
    chosen = call.chosen(call.operands or ["."])
    inside_ignored = [each for each in specs if checkout.code_of(each) == IGNORED]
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
            is_taken = (checkout.code_of(path) == IGNORED or is_spared) and not is_kept
        else:
            is_taken = checkout.code_of(path) in codes and not is_spared
        is_reached = (
            call.has("-d") or bool(specs) or not _is_in_an_untracked_folder(call, checkout, path)
        )
        if is_taken and is_reached and not checkout.is_tracked(path):
            is_doubly_forced = len(call.arguments.all("-f", "--force")) > 1
            yield from [path] if is_doubly_forced else checkout.without_repositories(path)


def _is_in_an_untracked_folder(call: GitCall, checkout: "Checkout", path: str) -> bool:
    if call.shell.files.is_a_folder(path):
        return True
    folders = [each for each in ancestors(posixpath.dirname(path)) if is_under(each, call.folder)]
    return not call.has("-X") and not checkout.untracked_folders.isdisjoint(folders)
