"""git's commands on branches, stashes and remotes."""

import re
from collections.abc import Sequence

from heedful.shell.git_call import GitCall
from heedful.shell.git_files import is_a_conflict, is_unresolved
from heedful.shell.repository import IGNORED, UNTRACKED
from heedful.shell.values import (
    DONE,
    FAILED,
    Exit,
    Loss,
    Stream,
    shown,
)

_OF_SETTINGS = ("-u", "--set-upstream-to", "--unset-upstream", "--edit-description")


def stash(call: GitCall) -> Exit | None:
    is_named = call.operands and call.arguments.dashes != 0
    action, rest = (call.operands[0], call.operands[1:]) if is_named else ("push", call.operands)
    if action in ("drop", "clear"):
        call.drops(
            "every stash" if action == "clear" else f"the stash {' '.join(rest) or 'stash@{0}'}"
        )
    if (checkout := call.checkout) is None:
        return None
    if action in ("push", "save"):
        codes: tuple[str, ...] = ()
        if call.has("-a", "--all"):
            codes = (UNTRACKED, IGNORED)
        elif call.has("-u", "--include-untracked"):
            codes = (UNTRACKED,)
        dirty = checkout.dirty(call.chosen(rest if action == "push" else []))
        paths = [
            each for each in dirty if checkout.is_tracked(each) or checkout.code_of(each) in codes
        ]
        paths = [each for each in paths if each in checkout.index or not call.has("--staged", "-S")]
        checkout.stash(paths, keeps_the_index=call.has("-k", "--keep-index"))
        return None
    if action not in ("pop", "apply", "branch", "drop", "clear"):
        return Exit(None)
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


def branch(call: GitCall) -> Exit | None:
    kind, prefix = ("tag", "refs/tags/") if call.name == "tag" else ("branch", "refs/heads/")
    deletes = call.has("-d", "-D", "--delete")
    is_forced = call.has("-D", "-f", "--force", "-M", "-C") or (deletes and kind == "tag")
    if deletes and is_forced and not call.has("-r"):
        for name in call.operands:
            call.drops(f"the {kind} {name}")
    moves_none = (deletes and not is_forced) or (kind == "branch" and call.has(*_OF_SETTINGS))
    if (checkout := call.checkout) is None or moves_none or not call.operands:
        return Exit(None)
    if deletes:
        for ref in (prefix + name for name in call.operands if prefix + name != checkout.head):
            checkout.move(ref, None)
        return Exit(None)
    is_renamed = kind == "branch" and call.has("-m", "-M", "-c", "-C")
    name, start = call.operands[0], "".join(call.operands[1:2]) or "HEAD"
    if is_renamed and call.operands[1:]:
        name, start = start, name
    commit = checkout.commit_of(start)
    if commit is None:  # a fetch may have brought it
        return Exit(None)
    if prefix + name in checkout.refs and not is_forced:
        return FAILED
    checkout.move(prefix + name, commit)
    if is_renamed and call.has("-m", "-M"):
        old = checkout.head if start == "HEAD" else prefix + start
        if old == checkout.head:
            checkout.head = prefix + name
        if old != prefix + name:
            checkout.move(old, None)
    return None


def update_ref(call: GitCall) -> None:
    if call.has("-d") and call.operands:
        call.drops(f"the ref {call.operands[0]}")
    if (checkout := call.checkout) is None or not call.operands:
        return
    if call.operands[0] == "refs/stash" and call.has("-d"):
        checkout.dropped_stashes += checkout.stashes
        checkout.stashes.clear()
    ref = checkout.head if call.operands[0] == "HEAD" else call.operands[0]
    checkout.move(ref, None if call.has("-d") else checkout.commit_of(call.operands[-1]))


def keep(call: GitCall) -> Exit:
    """Commands after which the commits that they name are somewhere else too."""
    operands = call.operands
    if call.has("--abort", "--skip"):
        call.shell.drops("any conflicts that have been resolved and not committed")
        if call.checkout:
            message = call.shell.files.read(f"{call.checkout.root}/.git/MERGE_MSG").text or ""
            for path in call.checkout.dirty(lambda path: True):
                was_one = f"\t{path[len(call.checkout.root) + 1 :]}\n" in message
                if (was_one or is_a_conflict(call, path)) and not is_unresolved(call, path):
                    call.checkout.unstage(path.__eq__)
                    call.shell.files.put(path, None, "discards")
    if call.name == "bundle" and operands[1:]:
        call.shell.files.write(call.path(operands[1]), Stream())
    if checkout := call.checkout:
        checkout.share_new_commits()
        named = [each.rpartition("..")[2] or "HEAD" for each in operands[:20]]
        if call.name == "format-patch":
            named.append("HEAD")
        checkout.kept_commits.update(filter(None, map(checkout.commit_of, named)))
        if call.has("--all"):
            checkout.kept_commits.update(checkout.refs.values())
    return Exit(None)


def push(call: GitCall) -> Exit:
    remote, *specs = call.operands or ["origin"]
    names = " ".join(shown(each).lstrip("+:").rpartition(":")[2] for each in specs) or "this branch"
    is_deleted = call.has("-d", "--delete") or any(each.startswith(":") for each in specs)
    is_forced = call.has("-f", "--force", "--mirror", "--prune") or any(
        e.startswith("+") for e in specs
    )
    if (checkout := call.checkout) and not is_deleted and (specs or not call.has("--tags")):
        own = checkout.head.removeprefix("refs/heads/")
        branches = [e.removeprefix("refs/heads/") for e in checkout.refs if "refs/heads/" in e]
        for spec in specs or (branches if call.has("--all", "--mirror") else ["HEAD"]):
            source, _, target = spec.lstrip("+").partition(":")
            branch = (target or source).removeprefix("refs/heads/")
            checkout.pushes.append(
                (checkout.commit_of(source), own if branch == "HEAD" else branch)
            )
    if not (is_deleted or is_forced or call.has("--force-with-lease")):
        return keep(call)
    if call.checkout and not is_deleted:
        call.checkout.share_new_commits()
    remote = shown(remote)
    what = (
        f"the branch {names} on {remote}"
        if is_deleted
        else f"any commits that only {remote} has on {names}"
    )
    advice = "Use --force-with-lease, after a fetch and a look at them." if is_forced else ""
    is_safe = not is_forced and call.checkout is not None and _remote_is_kept(call, remote, specs)
    loss = Loss("remote", what, advice=advice, is_pushed_over=not is_deleted)
    call.shell.drops(what, None if is_safe else loss)
    return Exit(None)


def rewrite(call: GitCall) -> None:
    call.shell.drops(
        "the history as it is", Loss("remote", "the history as it is", advice="Clone it first.")
    )


def _remote_is_kept(call: GitCall, remote: str, specs: Sequence[str]) -> bool:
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
