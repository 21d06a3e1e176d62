"""What git's commands would list, as far as another command may act on it.

A question to git is built here from options that are known to only read. The command's own options
are passed on only if `_HARMLESS` lists them.
"""

import posixpath
import re
from collections.abc import Sequence

from heedful.shell.git_call import GitCall
from heedful.shell.values import UNSEEN, Stream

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


def output_of(call: GitCall) -> Stream:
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


def _ask(call: GitCall, words: Sequence[str]) -> str | None:
    if call.checkout is None:
        return None
    answer = call.checkout.repository.ask(*words, folder=call.folder)
    return (answer or "").replace("\0", "\x1e")


def _patch(call: GitCall) -> Stream:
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


def _archive(call: GitCall) -> Stream:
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
