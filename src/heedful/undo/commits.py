"""The tips of a repository's branches and stashes, and a copy of the commits that no remote has."""

import os
import re
from contextlib import suppress
from typing import Any

from heedful.shell.repository import Repository, answer_of, range_of
from heedful.shell.values import TooMuchError
from heedful.undo.store import DETACHED, STASH, Store

_LASTING = {"tips", "head", "packs", "remotes", "own", "is_too_large"}
_MOST_PACKS, _MOST_TAGS = 100, 200


def _line_of(path: str) -> str:
    with suppress(OSError), open(path, "rb") as file:
        return os.fsdecode(file.readline(4_096).strip())
    return ""


def folder_of(root: str) -> str:
    """Git's own folder for that checkout."""
    pointer = _line_of(f"{root}/.git").removeprefix("gitdir: ")
    return os.path.normpath(os.path.join(root, pointer or ".git"))


def _shared_folder(root: str) -> str:
    own = folder_of(root)
    return os.path.realpath(os.path.join(own, _line_of(f"{own}/commondir")))


def main_of(root: str) -> str:
    """For a linked worktree, the checkout that it belongs to."""
    above, name = os.path.split(_shared_folder(root))
    return above if name == ".git" else root


def has_a_repository(root: str) -> bool:
    return os.path.exists(f"{root}/.git/HEAD") or os.path.isfile(f"{root}/.git")


def _listed(folder: str) -> list[str]:
    with suppress(OSError):
        return [f"{folder}/{name}" for name in sorted(os.listdir(folder))]
    return []


def worktrees_of(root: str) -> list[str]:
    linked = _listed(f"{_shared_folder(root)}/worktrees")
    places = (os.path.join(each, _line_of(f"{each}/gitdir")) for each in linked)
    return [main_of(root), *map(os.path.dirname, places)]


def settings_of(root: str) -> list[str]:
    own = f"{root}/.git"
    hooks = [each for each in _listed(f"{own}/hooks") if not each.endswith(".sample")]
    return [f"{own}/config", f"{own}/info/exclude", *hooks]


def _signature(root: str) -> list[int]:
    """It changes whenever a tip may have, since git replaces a ref's file to move it."""
    shared = _shared_folder(root)
    names = (
        "HEAD",
        "packed-refs",
        "refs/stash",
        "logs/refs/stash",
        "reftable",
        "refs/tags",
        "worktrees",
    )
    paths = [f"{shared}/{each}" for each in names]
    paths += (f"{each}/HEAD" for each in _listed(f"{shared}/worktrees"))
    paths += (folder for folder, _, _ in os.walk(f"{shared}/refs/remotes"))
    for folder, _, files in os.walk(f"{shared}/refs/heads"):
        paths += (folder, *(f"{folder}/{each}" for each in sorted(files)[:50]))
    found = []
    for path in paths:
        with suppress(OSError):
            facts = os.stat(path)
            found.append(facts.st_mtime_ns + facts.st_ino + facts.st_size)
    return found


def save(
    repository: Repository, store: Store, before: dict[str, Any], most: int, committed: set[str]
) -> dict[str, Any]:
    """What is now known of its tips. `committed` gains the ids and paths in new commits."""
    kept = {name: value for name, value in before.items() if name in _LASTING}
    if (signature := _signature(repository.root)) == before.get("signature"):
        return kept | {"signature": signature}
    with suppress(TooMuchError):
        tips, earlier = _tips(repository), set(before.get("tips", {}).values())
        head = _line_of(f"{folder_of(repository.root)}/HEAD").removeprefix("ref: ")
        kept |= {"tips": tips, "head": head, "signature": signature}
        new, kept["remotes"] = set(tips.values()) - earlier, _remotes_of(repository, tips)
        if new and earlier:
            committed |= _contents_of(repository, new, earlier)
        packs = kept.get("packs", [])
        # What a remote no longer has was left out of the packs.
        if not {*before.get("remotes", ())} <= {*kept["remotes"]} or len(packs) >= _MOST_PACKS:
            packs, new = [], set(tips.values())
        if new:
            new, earlier = (new, earlier) if packs else (set(tips.values()), set())
            kept |= {"packs": [], "is_too_large": True}  # unless the rest works
            if pack := _pack(repository, new, earlier, most):
                kept |= {"packs": [*packs, store.keep(pack)], "is_too_large": False}
    return kept


def _remotes_of(repository: Repository, tips: dict[str, str]) -> list[str]:
    """The remote branches that have the name of a local one."""
    remote = (each for each in repository.refs if each.startswith("refs/remotes/"))
    return [each for each in remote if f"refs/heads/{each.split('/', 3)[-1]}" in tips]


def _contents_of(repository: Repository, new: set[str], earlier: set[str]) -> set[str]:
    flags = ["--raw", "-z", "--no-abbrev", "--no-renames", "--diff-merges=first-parent", "--root"]
    given = range_of(new, earlier)
    log = repository.ask(
        "log", *flags, "-100", "--format=", "--ignore-missing", "--stdin", given=given
    )
    changes = re.findall(r" (\w+) [AMT]\0([^\0]+)", log or "")
    return {each for id, name in changes for each in (id, repository.path_of(name))}


def _tips(repository: Repository) -> dict[str, str]:
    refs = repository.refs
    tags = [each for each in refs if each.startswith("refs/tags/")]
    names = [e for e in refs if e.startswith("refs/heads/")] + tags * (len(tags) <= _MOST_TAGS)
    tips = {name: refs[name] for name in names}
    # Once its log has expired, the latest stash is in no list.
    stashes = repository.stashes or [(repository.commit_of("refs/stash") or "", "")]
    tips |= {f"{STASH}{commit[:7]} {message}": commit for commit, message in stashes if commit}
    for folder, (commit, branch) in repository.worktrees.items():
        if branch is None and commit.strip("0"):
            tips[DETACHED + folder] = commit
    return tips


def _ask(
    repository: Repository, words: list[str], tips: set[str], without: set[str]
) -> bytes | None:
    """About what only those tips have, and no remote."""
    remote = {id for name, id in repository.refs.items() if name.startswith("refs/remotes/")}
    if without:  # git may have thrown some away
        known = repository.ask("cat-file", "--batch-check", given="\n".join(without)) or ""
        without = set(re.findall(r"(?m)^(\w+) (?!missing)", known))
    given = range_of(tips, without | remote)
    reading = "--revs" if words[0] == "pack-objects" else "--stdin"
    return answer_of(repository.start(*words, reading), given.encode())


def _pack(repository: Repository, tips: set[str], without: set[str], most: int) -> bytes | None:
    size = _ask(repository, ["rev-list", "--objects", "--disk-usage"], tips, without)
    if size is not None and int(size) > most:
        return None
    return _ask(repository, ["pack-objects", "--stdout", "-q", "--window=0"], tips, without)
