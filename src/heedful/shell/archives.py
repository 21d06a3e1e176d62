"""Programs that pack files, which keeps them, and unpack them, which may overwrite others."""

import posixpath
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from heedful.shell.state import Shell
from heedful.shell.values import DONE, FAILED, UNSEEN, UNSURE, Arguments, Exit, Stream, is_known

_SUFFIXES = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz", "zstd": ".zst"}
_LARGEST_LISTED = 50_000_000


class Archive(Stream):
    """One that the command itself makes."""

    __slots__ = ("members",)

    def __init__(self, members: dict[str, Stream]) -> None:
        super().__init__(None, (source for each in members.values() for source in each.sources))
        self.members = members


def _packed(shell: Shell, folder: str, names: Sequence[str], excluded: Sequence[str]) -> Archive:
    members, patterns = {}, [each.removeprefix("./").rstrip("/*") or "*" for each in excluded]
    for name in filter(is_known, names):
        top = shell.files.path_of(name, folder)
        for path in shell.files.files_under(top):
            member = posixpath.normpath(name + path[len(top) :])
            if not any(fnmatchcase(f"/{member}/", f"*/{each}/*") for each in patterns):
                members[member] = shell.files.read(path)
    return Archive(members)


def _members(shell: Shell, archive: Stream) -> dict[str, Stream]:
    if isinstance(archive, Archive):
        return archive.members
    disk = shell.files.disk
    path = min(archive.sources, default="")
    if disk is None or not (facts := disk.facts(path)) or facts.st_size > _LARGEST_LISTED:
        return {}
    import tarfile
    import zipfile

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as zipped:
                return {name: UNSEEN for name in zipped.namelist() if not name.endswith("/")}
        with tarfile.open(path) as tarred:
            return {each.name: UNSEEN for each in tarred if not each.isdir()}
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile):
        return {}


def _unpack(
    shell: Shell,
    archive: Stream,
    folder: str,
    wanted: Iterable[str],
    strip: int,
    *,
    overwrites: bool,
) -> None:
    shell.is_at_least("write")
    patterns = [posixpath.normpath(each) for each in wanted] or ["*"]
    for name, content in _members(shell, archive).items():
        name = posixpath.normpath(name).lstrip("/")
        if any(fnmatchcase(name, each) or name.startswith(f"{each}/") for each in patterns):
            path = shell.files.path_of("/".join(name.split("/")[strip:]), folder)
            if overwrites or not shell.files.exists(path):
                shell.files.make_folder(posixpath.dirname(path))
                shell.files.write(path, content)


def tar(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    first = words[0].lstrip("-") if words and not words[0].startswith("--") else ""
    if first:  # in the old style, values follow the whole cluster
        values = iter(words[1:])
        pairs = [[f"-{each}", *([next(values, "")] if each in "fCT" else [])] for each in first]
        words = [*(word for pair in pairs for word in pair), *values]
    arguments = Arguments(words, "-f -C -T --file --directory --exclude --strip-components")
    file = arguments.value("-f", "--file") or "-"
    folder = shell.path(arguments.value("-C", "--directory") or ".", follow=True)
    if arguments.has("-x", "--extract") and not arguments.has("-O", "--to-stdout"):
        strip = arguments.value("--strip-components") or ""
        keeps = arguments.has("-k", "--keep-old-files", "--skip-old-files", "--keep-newer-files")
        archive = given if file == "-" else shell.read(file)
        levels = int(strip) if strip.isdecimal() else 0
        _unpack(shell, archive, folder, arguments.operands, levels, overwrites=not keeps)
        return DONE
    if not arguments.has("-c", "--create", "-r", "-u"):
        return UNSURE
    listed = [
        each
        for word in arguments.all("-T")
        for each in (given if word == "-" else shell.read(word)).lines() or ()
    ]
    archive = _packed(shell, folder, [*arguments.operands, *listed], arguments.all("--exclude"))
    if file != "-":
        write = shell.files.write if arguments.has("-c", "--create") else shell.files.append
        write(shell.path(file, follow=True), archive)
    if arguments.has("--remove-files"):
        for each in arguments.operands:
            shell.files.remove(shell.files.path_of(each, folder))
    return Exit(None, archive) if file == "-" else Exit(None)


def zip_(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    words, excluded = list(words), list[str]()
    if "-x" in words:
        words, excluded = words[: words.index("-x")], words[words.index("-x") + 1 :]
    arguments = Arguments(words, "-d" if name == "unzip" else "")
    if not arguments.operands or (name == "unzip" and arguments.has("-l", "-t", "-p", "-v")):
        return UNSURE
    file, *names = arguments.operands
    if name == "unzip":
        folder = shell.path(arguments.value("-d") or ".", follow=True)
        _unpack(shell, shell.read(file), folder, names, 0, overwrites=arguments.has("-o"))
        return DONE
    kept = [e for e in names if arguments.has("-r") or not shell.files.is_a_folder(shell.path(e))]
    path = shell.path(file if "." in posixpath.basename(file) else f"{file}.zip", follow=True)
    shell.files.append(path, _packed(shell, shell.folder, kept, excluded))
    if arguments.has("-m"):
        for each in kept:
            shell.files.remove(shell.path(each))
    return Exit(None)


def compress(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    arguments = Arguments(words)
    if arguments.has("-t", "-l"):
        return UNSURE
    if arguments.has("-c", "--stdout") or not arguments.operands:
        whole = [shell.read(each) for each in arguments.operands] or [given]
        if isinstance(whole[0], Archive):
            return Exit(None, whole[0])
        return Exit(None, Stream(None, (source for each in whole for source in each.sources)))
    unpacks, result = "un" in name or arguments.has("-d", "--decompress"), DONE
    shell.is_at_least("write")
    for source in map(shell.path, arguments.operands):
        target = posixpath.splitext(source)[0] if unpacks else source + _SUFFIXES[name]
        is_in_the_way = shell.files.exists(target) and not arguments.has("-f", "--force")
        if is_in_the_way or shell.files.exists(source) is False or shell.files.is_a_folder(source):
            if not arguments.has("-r"):
                result = FAILED
            continue
        shell.files.write(target, Stream(None, shell.files.read(source).sources))
        if not arguments.has("-k", "--keep") and name != "zstd" and is_known(source):
            shell.files.put(source, None, "removes")
    return result
