"""git's commands. Each notes what its words say, and then does that to the checkout, if any."""

import posixpath
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from heedful.shell.interpreter import Shell
from heedful.shell.values import (
    DONE,
    FAILED,
    UNSURE,
    Arguments,
    Loss,
    Result,
    Stream,
    Verb,
    is_known,
    shown,
)

if TYPE_CHECKING:
    from heedful.shell.checkout import Checkout, Chosen

_READS = """status log diff show blame grep ls-files ls-tree ls-remote rev-parse rev-list describe
    cat-file shortlog merge-base for-each-ref show-ref name-rev check-ignore count-objects fsck help
    version whatchanged range-diff cherry diff-tree diff-index diff-files var verify-commit archive
    merge-tree show-branch""".split()  # noqa: SIM905
_WRITES = """
    fetch pull init config remote notes gc prune repack bisect revert am sparse-checkout lfs
    maintenance symbolic-ref update-index hash-object commit-tree write-tree mktree rerere replace
    pack-refs reflog
    """.split()  # noqa: SIM905
_VALUES = (
    "-m -F -b -B -c -C -e -s -o -u --message --file --source --exclude --orphan --onto --author "
    "--date --format --merged --no-merged --contains --output --branch --depth --points-at"
)


class Call:
    """One git command."""

    def __init__(self, shell: Shell, folder: str, words: Sequence[str], given: Stream) -> None:
        self.shell, self.folder, self.given = shell, folder, given
        self.name, self.words = words[0], words[1:]
        takes = {"commit": "-m -F -c -C", "checkout": "-b -B", "switch": "-c -C", "clean": "-e"}
        takes |= {
            "restore": "-s",
            "stash": "-m",
            "tag": "-m -F",
            "archive": "-o",
            "worktree": "-b -B",
        }
        long = " ".join(each for each in _VALUES.split() if each.startswith("--"))
        self.arguments = Arguments(self.words, f"{long} {takes.get(self.name, '')}")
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


def git(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Result:
    outer = Arguments(words, "-C -c --git-dir --work-tree --namespace", until_an_operand=True)
    folder = shell.folder
    for each in outer.all("-C", "--work-tree"):
        folder = shell.files.path_of(each, folder, follow=True)
    if not outer.operands or outer.has("--help", "--version"):
        return UNSURE
    call = Call(shell, folder, outer.operands, given)
    if call.has("--help", "-h") or call.name in _READS or _only_lists(call):
        return _read(call)
    if call.name not in _WRITES and call.name not in _COMMANDS:
        return shell.cannot_tell(f"git {shown(call.name)}")
    shell.is_at_least("write")
    if call.name == "reflog" or (call.name == "gc" and call.has("--prune")):
        call.drops("git's record of commits that no branch has")
    return _COMMANDS[call.name](call) or DONE if call.name in _COMMANDS else Result(None)


def _only_lists(call: Call) -> bool:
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
        "apply": call.has("--check", "--stat"),
    }
    is_dry = call.has("--dry-run") or (
        call.name in ("clean", "rm", "push", "add", "mv") and call.has("-n")
    )
    return is_dry or (
        lists.get(call.name, False) and not call.has("-d", "-D", "--delete", "--unset")
    )


def _read(call: Call) -> Result:
    from heedful.shell.git_output import output_of

    output = output_of(call)
    if call.name in ("archive", "diff") and (file := call.arguments.value("-o", "--output")):
        call.shell.files.write(call.path(file), output)
    return Result(None, output)


def _add(call: Call) -> None:
    if (checkout := call.checkout) and not call.has("-N", "--intent-to-add", "-p"):
        skipped = (
            ()
            if call.has("-f", "--force")
            else ("!!", "??")
            if call.has("-u", "--update")
            else ("!!",)
        )
        paths = checkout.dirty(call.chosen(call.operands))
        checkout.add([each for each in paths if checkout.code_of(each) not in skipped])


def _commit(call: Call) -> Result:
    if checkout := call.checkout:
        chosen = call.chosen(call.operands)
        if call.has("-a", "--all") or call.operands:
            checkout.add(list(filter(checkout.is_tracked, checkout.dirty(chosen))))
        checkout.commit(chosen)
    return Result(None)


def _revision_and_paths(call: Call) -> tuple[str | None, list[str]]:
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


def _reset(call: Call) -> Result | None:
    revision, paths = _revision_and_paths(call)
    if call.has("--hard"):
        call.notes("discards", [call.checkout.root] if call.checkout else ["."])
    if (checkout := call.checkout) is None:
        return None
    commit = checkout.commit_of(revision) if revision and not paths else None
    if revision and not paths and commit is None and not call.has("--hard"):
        return Result(None)
    if call.has("--hard", "--merge"):
        _force(call, commit, only_staged=call.has("--merge"))
    if commit and call.has("--hard", "--keep", "--merge"):
        checkout.move(checkout.head, commit)
    elif commit:
        checkout.undo_commits(commit, keeps_the_index=call.has("--soft"))
    if not call.has("--soft", "--keep"):
        checkout.unstage(call.chosen(paths))
    return None


def _force(call: Call, commit: str | None, *, only_staged: bool = False) -> None:
    """Every tracked file becomes the commit's, and so does an untracked one in its way."""
    checkout = call.checkout
    assert checkout is not None
    staged = set(checkout.index)
    if call.has("--recurse-submodules"):
        _discard_in_submodules(call, lambda path: True)
    checkout.reset(lambda path: path in staged or not only_staged)
    if commit:
        _overwrite_untracked(call, commit, lambda path: True)


def _overwrite_untracked(call: Call, commit: str, chosen: "Chosen") -> None:
    checkout = call.checkout
    assert checkout is not None
    if untracked := [each for each in checkout.dirty(chosen) if not checkout.is_tracked(each)]:
        for path in checkout.repository.files_of(commit).intersection(untracked):
            checkout.restore(path, "writes")


def _restore_paths(call: Call, revision: str | None, paths: Sequence[str], *, index: bool) -> None:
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
        elif not (call.has("--ours", "--theirs", "-m", "--merge") and _is_unresolved(call, path)):
            checkout.restore(path)
    if revision and (commit := checkout.commit_of(revision)):
        _overwrite_untracked(call, commit, chosen)


def _is_a_conflict(call: Call, path: str) -> bool:
    code = call.checkout and call.checkout.code_of(path)
    return code == "AA" or "U" in (code or "")


def _is_unresolved(call: Call, path: str) -> bool:
    """It is still as git wrote it, so git can write it again."""
    text = call.shell.files.read(path).text
    return _is_a_conflict(call, path) and (text is None or "<<<<<<< " in text)


def _discard_in_submodules(call: Call, chosen: "Chosen") -> None:
    if checkout := call.checkout:
        for path in filter(checkout.is_a_repository, checkout.dirty(chosen)):
            call.shell.files.put(path, None, "discards") if checkout.is_tracked(path) else None


def _checkout(call: Call) -> Result | None:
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
    return DONE if commit else Result(None)


def _restore(call: Call) -> None:
    is_staged, source = call.has("--staged", "-S"), call.arguments.value("-s", "--source")
    if call.operands and (not is_staged or call.has("--worktree", "-W")):
        _restore_paths(call, source, call.operands, index=is_staged)
    elif call.checkout and call.operands:
        call.checkout.unstage(call.chosen(call.operands))


def _read_tree(call: Call) -> None:
    if call.name == "checkout-index":
        if call.has("-f", "--force") and not call.has("--prefix"):
            _restore_paths(call, None, call.operands or ["."], index=False)
        return
    call.notes("discards")
    if call.checkout and call.has("--reset") and call.has("-u"):
        _force(call, None)
    elif call.checkout:
        call.checkout.unstage(lambda path: True)


def _clean(call: Call) -> Result | None:
    if not call.has("-f", "--force"):
        return FAILED
    call.notes("cleans", call.operands or ["."])
    if (checkout := call.checkout) is None:
        return None
    from heedful.shell.git_output import cleaned

    for path in cleaned(call, checkout):
        call.shell.files.put(path, None, "cleans")
    return None


def _remove(call: Call) -> Result | None:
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


def _move(call: Call) -> Result:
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


def _stash(call: Call) -> Result | None:
    is_named = call.operands and call.arguments.dashes != 0
    action, rest = (call.operands[0], call.operands[1:]) if is_named else ("push", call.operands)
    if action in ("drop", "clear"):
        call.drops(
            "every stash" if action == "clear" else f"the stash {' '.join(rest) or 'stash@{0}'}"
        )
    if (checkout := call.checkout) is None:
        return None
    if action in ("push", "save"):
        codes = (
            ("??", "!!")
            if call.has("-a", "--all")
            else ("??",)
            if call.has("-u", "--include-untracked")
            else ()
        )
        dirty = checkout.dirty(call.chosen(rest if action == "push" else []))
        paths = [
            each for each in dirty if checkout.is_tracked(each) or checkout.code_of(each) in codes
        ]
        paths = [each for each in paths if each in checkout.index or not call.has("--staged", "-S")]
        checkout.stash(paths, keeps_the_index=call.has("-k", "--keep-index"))
        return None
    number = re.search(r"\d+", "".join(rest[-1:]) if action != "branch" else "".join(rest[1:]))
    chosen = (
        checkout.stashes[:]
        if action == "clear"
        else checkout.stashes[int(number[0]) if number else 0 :][:1]
    )
    for stash in chosen:
        if action in ("pop", "apply", "branch"):
            checkout.apply(stash)
        if action in ("pop", "drop", "clear", "branch"):
            checkout.stashes.remove(stash)
            checkout.dropped_stashes.append(stash)
    return DONE if chosen or action == "clear" else FAILED


def _branch(call: Call) -> Result | None:
    kind, prefix = ("tag", "refs/tags/") if call.name == "tag" else ("branch", "refs/heads/")
    deletes = call.has("-d", "-D", "--delete")
    is_forced = call.has("-D", "-f", "--force", "-M", "-C") or (deletes and kind == "tag")
    for name in call.operands if deletes and is_forced and not call.has("-r") else ():
        call.drops(f"the {kind} {name}")
    if (checkout := call.checkout) is None or (deletes and not is_forced) or not call.operands:
        return Result(None)
    if deletes:
        for ref in (prefix + name for name in call.operands if prefix + name != checkout.head):
            checkout.move(ref, None)
        return Result(None)
    is_renamed = kind == "branch" and call.has("-m", "-M", "-c", "-C")
    name, start = call.operands[0], "".join(call.operands[1:2]) or "HEAD"
    name, start = (start, name) if is_renamed and call.operands[1:] else (name, start)
    commit = checkout.commit_of(start)
    if commit is None or (prefix + name in checkout.refs and not is_forced):
        return FAILED
    checkout.move(prefix + name, commit)
    if is_renamed and call.has("-m", "-M"):
        old = checkout.head if start == "HEAD" else prefix + start
        checkout.head = prefix + name if old == checkout.head else checkout.head
        checkout.move(old, None) if old != prefix + name else None
    return None


def _update_ref(call: Call) -> None:
    if call.has("-d") and call.operands:
        call.drops(f"the ref {call.operands[0]}")
    if (checkout := call.checkout) is None or not call.operands:
        return
    if call.operands[0] == "refs/stash" and call.has("-d"):
        checkout.dropped_stashes += checkout.stashes
        checkout.stashes.clear()
    ref = checkout.head if call.operands[0] == "HEAD" else call.operands[0]
    checkout.move(ref, None if call.has("-d") else checkout.commit_of(call.operands[-1]))


def _keep(call: Call) -> Result:
    """Commands after which the commits that they name are somewhere else too."""
    operands = call.operands
    if call.has("--abort", "--skip"):
        call.shell.drops("any conflicts that have been resolved and not committed")
        for path in call.checkout.dirty(lambda path: True) if call.checkout else ():
            if _is_a_conflict(call, path) and not _is_unresolved(call, path):
                call.shell.files.put(path, None, "discards")
    if call.name == "bundle" and operands[1:]:
        call.shell.files.write(call.path(operands[1]), Stream())
    if checkout := call.checkout:
        named = [each.rpartition("..")[2] or "HEAD" for each in operands[:20]]
        named += ["HEAD"] if call.name == "format-patch" else []
        checkout.kept_commits.update(filter(None, map(checkout.commit_of, named)))
        checkout.kept_commits.update(checkout.refs.values() if call.has("--all") else ())
    return Result(None)


def _push(call: Call) -> Result:
    remote, *specs = call.operands or ["origin"]
    names = " ".join(shown(each).lstrip("+:").rpartition(":")[2] for each in specs) or "this branch"
    is_deleted = call.has("-d", "--delete") or any(each.startswith(":") for each in specs)
    is_forced = call.has("-f", "--force", "--mirror", "--prune") or any(
        e.startswith("+") for e in specs
    )
    if not (is_deleted or is_forced or call.has("--force-with-lease")):
        return _keep(call)
    from heedful.shell.git_output import remote_is_kept

    remote = shown(remote)
    what = (
        f"the branch {names} on {remote}"
        if is_deleted
        else f"any commits that only {remote} has on {names}"
    )
    advice = "Use --force-with-lease, after a fetch and a look at them." if is_forced else ""
    is_safe = not is_forced and call.checkout is not None and remote_is_kept(call, remote, specs)
    call.shell.drops(what, None if is_safe else Loss("remote", what, advice=advice))
    return Result(None)


def _worktree(call: Call) -> None:
    action, *rest = call.operands or [""]
    if action == "add" and rest:
        call.shell.files.make_folder(call.path(rest[0]))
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


def _clone(call: Call) -> None:
    if call.operands:
        name = posixpath.basename(call.operands[-1].rstrip("/")).removesuffix(".git")
        call.shell.files.make_folder(call.path(call.operands[-1] if call.operands[1:] else name))


def _submodule(call: Call) -> Result | None:
    action, *rest = call.operands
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


def _apply(call: Call) -> None:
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


def _rewrite(call: Call) -> None:
    call.shell.drops(
        "the history as it is", Loss("remote", "the history as it is", advice="Clone it first.")
    )


_COMMANDS: dict[str, Callable[[Call], Result | None]] = {
    "add": _add,
    "commit": _commit,
    "reset": _reset,
    "checkout": _checkout,
    "switch": _checkout,
    "restore": _restore,
    "read-tree": _read_tree,
    "checkout-index": _read_tree,
    "clean": _clean,
    "rm": _remove,
    "mv": _move,
    "stash": _stash,
    "branch": _branch,
    "tag": _branch,
    "update-ref": _update_ref,
    **dict.fromkeys(("merge", "cherry-pick", "rebase", "bundle", "format-patch"), _keep),
    "push": _push,
    "worktree": _worktree,
    "clone": _clone,
    "submodule": _submodule,
    "apply": _apply,
    **dict.fromkeys(("filter-branch", "filter-repo"), _rewrite),
}
