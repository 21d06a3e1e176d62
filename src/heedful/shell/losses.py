"""What a command that has been followed to its end would lose, and how to say so."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from heedful.shell.disk import MOST_FILES, Disk, Risk
from heedful.shell.regenerable import is_regenerable
from heedful.shell.repository import Repository
from heedful.shell.values import (
    DESTRUCTIVE,
    FROM_DATE,
    Act,
    Loss,
    Verb,
    ancestors,
    is_known,
    is_under,
    shown,
)

if TYPE_CHECKING:
    from heedful.shell.state import Shell

TEMPORARY = ("/tmp", "/var/tmp", "/private/tmp", "/var/folders", "/private/var/folders")
_VERBS = {"writes": "overwrites", "discards": "discards"}
_FILES = {
    "untracked": (", which git does not have", "Commit {} first."),
    "ignored": (", which git ignores and no build makes again", "Copy {} somewhere safe first."),
    "unversioned": (", which no repository has", "Copy {} somewhere safe first."),
    "outside": (", outside the project", "Move {} aside instead."),
}
_ADVICE = {
    "changes": "Run `git stash` first.",
    "stash": "Apply it, or keep it with `git stash branch NAME`, first.",
    "history": "Push them, or copy the folder, first.",
    "rows": "Copy the database first.",
    "unchecked": "Do it in smaller steps.",
    "unknown": "Write its targets out in full.",
}


def on_the_disk(shell: "Shell", disk: Disk) -> tuple[list[Loss], dict[str, str]]:
    """The losses, and the new places of content that was at risk and has been moved."""
    losses, moved = list(shell.losses), dict[str, str]()
    losses += (
        Loss("unknown", shown(act.target), act.verb)
        for act in shell.files.acts
        if act.verb in DESTRUCTIVE
        and (not is_known(act.target) or _is_an_old_date(shell, act.target))
        and not _is_surely_output(act.target)
    )
    keepers = shell.files.keepers()
    for risk, verb in _at_risk(shell, disk).values():
        place = shell.files.keeps(risk, keepers)
        if risk.kind == "unchecked" and place in (None, risk.path):
            losses.append(Loss("unchecked", risk.path, verb, (risk.path,)))
        elif place:
            if place != risk.path:
                moved[place] = risk.path
        elif risk.kind == "history" and risk.repository:
            losses += _of_the_history(risk.repository)
        elif not _is_in_git(shell, risk):
            losses.append(Loss(risk.kind, risk.path, verb, (risk.path,)))
    for real, path, what in shell.lost_rows:
        has_a_copy = any(each != path for each in keepers.get(real, ())) or real != path
        if not has_a_copy and next(disk.at_risk(real), None):
            losses.append(Loss("rows", f"{what} in {relative(real, disk.project)}", files=(real,)))
    for checkout in shell.checkouts.values():
        losses += checkout.losses()
    return list(dict.fromkeys(losses)), moved


def _is_an_old_date(shell: "Shell", target: str) -> bool:
    """It has what `date` prints in its name, and the command has not made it."""
    is_made = any(Act("writes", each) in shell.files.acts for each in ancestors(target))
    return FROM_DATE in target and not is_made


def _is_surely_output(target: str) -> bool:
    """As `"$name.pyc"` is. A folder's name is no such sign, since the rest may be empty."""
    return is_regenerable(re.sub("\0[^\0]*\0", "x", target).rpartition("/")[2])


def _at_risk(shell: "Shell", disk: Disk) -> dict[str, tuple[Risk, Verb]]:
    found = {
        r.path: (r, verb) for each in shell.checkouts.values() for r, verb in each.more_at_risk()
    }
    for place, (path, verb) in enumerate(destroyed := list(shell.files.destroyed.items())):
        if len(found) > MOST_FILES:
            rest = os.path.commonpath([each for each, _ in destroyed[place:]])
            return found | {"": (Risk(rest, "unchecked"), verb)}
        if disk.facts(path) is None or _is_only_edited(shell, path):
            continue
        # What git itself does to a checkout is judged by that checkout, wherever it lies.
        by_git = verb in ("discards", "cleans") or path in shell.worktrees
        repository = disk.repository_at(path) if by_git else None
        risks = disk.at_risk_in(repository, path) if repository else disk.at_risk(path)
        found |= {each.path: (each, verb) for each in risks}
    return found


def _is_only_edited(shell: "Shell", path: str) -> bool:
    """Then git need not be asked."""
    node = shell.files.changed.get(path)
    content = node.content if node else None
    return content is not None and path in content.sources and not content.is_filtered


def _is_in_git(shell: "Shell", risk: Risk) -> bool:
    if (repository := risk.repository) is None:
        return False
    if checkout := shell.checkouts.get(repository.root):
        return checkout.holds(risk.path)
    code = repository.code_of(risk.path) or "??"
    return code[1] == " " and shell.files.find(repository.path_of(".git")) is not None


def _of_the_history(repository: Repository) -> Iterator[Loss]:
    pushed = [tip for ref, tip in repository.refs.items() if ref.startswith("refs/remotes/")]
    tips = [*repository.refs.values(), *(commit for commit, _ in repository.stashes)]
    times, files = repository.only_on(tips, pushed) if tips else ([], [])
    if times:
        commits = "1 commit" if len(times) == 1 else f"{len(times):,} commits"
        name = f"the repository {repository.root}, with {commits} that no remote has"
        yield Loss("history", name, files=tuple(files), time=min(times))


def is_disposable(act: Act, project: str) -> bool:
    if act.verb != "removes":
        return False
    if not is_known(act.target):
        return _is_surely_output(act.target)
    is_inside = project.startswith("/") and is_under(act.target, project)
    if not is_inside and any(act.target.startswith(f"{each}/") for each in TEMPORARY):
        return not is_under(project, act.target)
    return is_regenerable(relative(act.target, project))


def described(act: Act, project: str) -> str:
    name = relative(shown(act.target), project)
    where = "" if name == "." else f" in {name}"
    phrases = {"discards": f"uncommitted changes{where}", "cleans": f"untracked files{where}"}
    return phrases.get(act.verb, name)


def relative(path: str, folder: str) -> str:
    if not folder or not is_under(path, folder) or folder == "/":
        return path
    return path[len(folder) + 1 :] or "."


def reason_for(losses: Sequence[Loss], project: str) -> str:
    """What would be lost, and a safe way on."""
    by_kind: dict[str, list[Loss]] = {}
    for each in losses:
        by_kind.setdefault(each.kind, []).append(each)
    parts = [_sentence(each, project) for each in list(by_kind.values())[:3]]
    lines = (f"{'It also' if n else 'This'} {text}. {way}" for n, (text, way) in enumerate(parts))
    return " ".join(map(str.strip, lines))


def _sentence(losses: Sequence[Loss], project: str) -> tuple[str, str]:
    first, others = losses[0], len(losses) - 1
    name, advice = relative(first.name, project), first.advice or _ADVICE.get(first.kind, "")
    if first.kind == "changes" or first.kind in _FILES:
        if others:
            *named, last = (relative(each.name, project) for each in losses[:3])
            name = f"{', '.join(named)} and {last if others < 3 else f'{others - 1:,} more files'}"
        if first.kind == "changes":
            return f"discards your changes to {name}", advice
        clause, advice = _FILES[first.kind]
        verb = _VERBS.get(first.verb, "deletes")
        return f"{verb} {name}{clause}", advice.format("them" if others else "it")
    if others:
        name += f", and {others:,} more"
    if first.kind == "unchecked" and first.files:
        name = f"more than {MOST_FILES:,} files in {name}"
    if first.kind in ("unknown", "unchecked"):
        return f"may destroy work, which cannot be checked: {name}", advice
    return f"{'destroys' if first.kind == 'remote' else 'drops'} {name}", advice
