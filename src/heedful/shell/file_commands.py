"""Programs that remove, copy, move and empty files."""

import posixpath
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from heedful.shell.state import Shell
from heedful.shell.values import (
    DONE,
    EMPTY,
    FAILED,
    UNSEEN,
    UNSURE,
    Arguments,
    Exit,
    Loss,
    Stream,
    is_known,
    shown,
)


def remove(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    arguments, result = Arguments(words, "-n -s" if name == "shred" else ""), DONE
    is_deep = name in ("rimraf", "del-cli") or arguments.has("-r", "-R", "--recursive")
    for word in filter(None, arguments.operands):
        path = shell.path(word)
        is_full = shell.files.is_a_folder(path) and (is_deep or bool(shell.files.entries(path)))
        is_a_dot = name == "rm" and posixpath.basename(word.rstrip("/")) in (".", "..")
        if name == "rmdir" or (is_full and not is_deep) or is_a_dot:
            shell.is_at_least("write")
            if is_full:
                result = FAILED
            continue
        if shell.files.exists(path) is False and not arguments.has("-f", "--force"):
            result = Exit(None) if shell.may_have_made_files else FAILED
        shell.files.remove(path)
    return result


def _pairs(shell: Shell, arguments: Arguments) -> list[tuple[str, str]]:
    """Each source with the path that it gets."""
    folder, sources = arguments.value("-t", "--target-directory"), arguments.operands
    if folder is None:
        if len(sources) < 2:
            return []
        *sources, last = sources
        target = shell.path(last, follow=not arguments.has("-n") or last.endswith("/"))
        is_a_folder = shell.files.is_a_folder(target) or len(sources) > 1
        is_a_folder |= shell.files.disk is None and last.endswith(("/", "."))
        if not is_a_folder or arguments.has("-T", "--no-target-directory"):
            return [(sources[0], shell.path(last))]
        folder = last
    return [
        (each, shell.path(f"{folder}/{posixpath.basename(each.rstrip('/'))}")) for each in sources
    ]


def copy(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    arguments, files = Arguments(words, "-t -S -m -o -g --target-directory --suffix"), shell.files
    shell.is_at_least("write")
    if name == "install" and arguments.has("-d"):
        return make(shell, "mkdir", ["-p", *arguments.operands], given)
    result = DONE
    for word, target in _pairs(shell, arguments):
        is_a_link = name == "ln" and arguments.has("-s", "--symbolic")
        source = shell.path(word, follow=name in ("cp", "install"))
        if files.exists(source) is False and not is_a_link:
            if not shell.may_have_made_files:
                result = FAILED
            elif not _keeps_the_target(shell, name, arguments, source, target):
                files.write(target, UNSEEN)  # an earlier program may have made it
            continue
        if _keeps_the_target(shell, name, arguments, source, target):
            continue
        if arguments.has("-b", "--backup") and files.exists(target):
            files.copy(target, target + (arguments.value("-S", "--suffix") or "~"))
        if is_a_link:
            files.write(target, UNSEEN)
        else:
            files.copy(source, shell.path(target, follow=name == "cp"))
        if name == "mv" and source != target:
            _moved(shell, source, target)
    return result


def _moved(shell: Shell, source: str, target: str) -> None:
    shell.files.note("moves", source)
    # What goes to an unknown place is not lost by that.
    if is_known(source):
        shell.files.put(source, None, "removes" if is_known(target) else None)


def _keeps_the_target(
    shell: Shell, name: str, arguments: Arguments, source: str, target: str
) -> bool:
    files = shell.files
    if name == "cp" and files.is_a_folder(source):
        if arguments.has("-n", "--no-clobber") and arguments.has("-r", "-R", "-a"):
            files.copy(source, target, overwrites=False)
            return True
        return not arguments.has("-r", "-R", "-a", "--recursive", "--archive")
    if not files.exists(target):
        return False
    if name == "ln":
        return not arguments.has("-f", "--force", "-b")
    if files.is_a_folder(target):
        return bool(files.entries(target))
    if arguments.has("-u", "--update"):
        old, new = files.facts(target), files.facts(source)
        return arguments.value("--update") == "none" or bool(
            old and new and new.st_mtime <= old.st_mtime
        )
    return arguments.has("-n", "--no-clobber") or (arguments.has("-i") and not arguments.has("-f"))


def make(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    shell.is_at_least("write")
    for path in map(shell.path, Arguments(words, "-m -d -t -r --mode --date").operands):
        if name == "mkdir":
            shell.files.make_folder(path)
        elif shell.files.exists(path) is False:
            shell.files.write(path, EMPTY)
        else:
            shell.files.note("edits" if shell.files.disk else "writes", path)
    return DONE


def truncate(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    if name == "dd":
        settings = dict(each.partition("=")[::2] for each in words)
        content = shell.read(settings["if"]) if "if" in settings else given
        if "of" not in settings:
            return Exit(None, content)
        path = shell.path(settings["of"], follow=True)
        if "append" in settings.get("oflag", ""):
            shell.files.append(path, content)
        else:
            shell.files.write(path, content)
        return DONE
    arguments = Arguments(words, "-s -r --size --reference")
    size = arguments.value("-s", "--size") or ""
    for path in (shell.path(each, follow=True) for each in arguments.operands):
        facts = shell.files.facts(path)
        if size[:1] in ("+", ">") or (size.isdecimal() and facts and int(size) >= facts.st_size):
            shell.files.edit(path)
        else:
            shell.files.note("removes", path)
            shell.files.write(path, EMPTY)
    return DONE


def rsync(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    arguments = Arguments(words, "-e -f --exclude --include --filter --exclude-from --backup-dir")
    if arguments.has("-n", "--dry-run", "--list-only") or len(arguments.operands) < 2:
        return UNSURE
    shell.is_at_least("write")
    *sources, last = arguments.operands
    deletes = any(each.startswith("--delete") for each in arguments.options)
    if deletes:
        shell.is_at_least("destructive")
    if ":" in last.partition("/")[0] or shell.files.disk is None or not is_known(last):
        if deletes:
            what = f"the files that only {shown(last)} has"
            shell.drops(what, Loss("remote", what, advice="Try it with --dry-run."))
        return DONE
    excluded = [each.strip("/") for each in arguments.all("--exclude")]

    def is_excluded(relative: str) -> bool:
        return any(
            fnmatchcase(r, e) for e in excluded for r in (relative, posixpath.basename(relative))
        )

    for word in sources:
        source, target = shell.path(word), shell.path(last, follow=True)
        is_a_file = not shell.files.is_a_folder(source) and ":" not in word
        if not word.endswith(("/", ".")) and (
            not is_a_file or shell.files.is_a_folder(target) or last.endswith("/")
        ):
            target = f"{target}/{posixpath.basename(source)}"
        if ":" in word.partition("/")[0]:
            if deletes:
                shell.files.remove(target)
        elif not arguments.has("-b", "--backup"):
            _synchronise(shell, arguments, source, target, "", is_excluded, deletes=deletes)
    return DONE


def _synchronise(
    shell: Shell,
    arguments: Arguments,
    source: str,
    target: str,
    relative: str,
    is_excluded: Callable[[str], bool],
    *,
    deletes: bool,
) -> None:
    files = shell.files
    is_merged = files.is_a_folder(target) or arguments.has("--exclude")
    if not (files.is_a_folder(source) and is_merged):
        files.copy(source, target, overwrites=not arguments.has("--ignore-existing"))
        if arguments.has("--remove-source-files"):
            _moved(shell, source, target)
        return
    files.make_folder(target)
    wanted = files.entries(source)
    for name in {**files.entries(target), **wanted}:
        if is_excluded(inner := f"{relative}/{name}".lstrip("/")):
            continue
        if name in wanted:
            paths = (f"{source}/{name}", f"{target}/{name}", inner)
            _synchronise(shell, arguments, *paths, is_excluded, deletes=deletes)
        elif deletes:
            files.remove(f"{target}/{name}")
