"""Programs that print or filter text, which may be a list of files or a file's new content."""

import re
from collections.abc import Callable, Sequence

from heedful.shell.state import Shell
from heedful.shell.values import (
    UNSURE,
    Arguments,
    Exit,
    Stream,
    as_text,
    is_known,
    joined,
    unknown,
)
from heedful.shell.words import unescaped

_CLASSES = {
    "space": r"\s",
    "blank": r" \t",
    "digit": r"\d",
    "alpha": "a-zA-Z",
    "alnum": r"a-zA-Z\d",
}
_GREP_VALUES = "-e -f -m -A -B -C -g -t -T --glob --type --include --exclude --exclude-dir --regexp"


def input_of(shell: Shell, files: Sequence[str], given: Stream) -> Stream:
    return joined([given if each == "-" else shell.read(each) for each in files or ["-"]])


def matcher(pattern: str, *, is_extended: bool, flags: int = 0) -> Callable[[str], object] | None:
    """For a POSIX pattern. None if it cannot be read, or could take very long."""
    if not is_extended:
        swapped = r"\\([|(){}+?])|([|(){}+?])"
        pattern = re.sub(swapped, lambda found: found[1] or f"\\{found[2]}", pattern)
    pattern = re.sub(r"\[:(\w+):\]", lambda found: _CLASSES.get(found[1], "["), pattern)
    if not is_known(pattern) or re.search(r"\)[*+{]|\[\[|--|&&|\|\||~~|(\*.*){4}", pattern):
        return None
    try:
        return re.compile(pattern, flags).search
    except (re.error, RecursionError, OverflowError):
        return None


def echo(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    if name == "echo":
        flags = words[0] if words and re.fullmatch("-[neE]+", words[0]) else ""
        text = " ".join(words[1:] if flags else words)
        if "n" not in flags:
            text += "\n"
        return Exit(True, shell.written_out(unescaped(text) if "e" in flags else text))
    if words[:1] == ["-v"] and words[1:]:
        shell.assign(words[1], [unknown(f"${words[1]}")])
        return Exit()
    form, *values = [each for each in words if each != "--"] or [""]
    if "%" in re.sub("%[sdb]", "", form):  # widths and the like are not worked out
        return Exit(True, Stream(None, shell.substituted_sources))
    parts, text = re.split("%[sdb]", unescaped(form)), ""
    shell.budget.spend(len(form) * len(values) // len(parts))
    while True:
        taken, values = values[: len(parts) - 1], values[len(parts) - 1 :]
        text += "".join(a + b for a, b in zip(parts, [*taken, *[""] * len(parts)], strict=False))
        if not values or len(parts) == 1:
            return Exit(True, shell.written_out(text))


def cat(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    arguments = Arguments(words)
    if name != "tee":
        whole = input_of(shell, arguments.operands, given)
        return Exit(None, whole if name == "cat" else whole.through(lambda lines: lines[::-1]))
    for path in (shell.path(each, follow=True) for each in arguments.operands):
        if arguments.has("-a", "--append"):
            shell.files.append(path, given)
        else:  # the file is emptied before the pipe has read it
            is_its_own = path in given.sources and path not in shell.substituted_sources
            shell.files.write(path, Stream("") if is_its_own else given)
    return Exit(True, given)


def part(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    words = [
        re.sub(r"^-(\d+)$", r"-n\1", each) if words[n - 1] != "-n" else each
        for n, each in enumerate(words)
    ]
    arguments = Arguments(words, "-n -c --lines --bytes")
    whole = input_of(shell, arguments.operands, given)
    size = arguments.value("-n", "--lines") or "10"
    if arguments.has("-c", "--bytes") or not re.fullmatch(r"[+-]?\d{1,9}", size):
        return UNSURE

    def taken(lines: list[str]) -> list[str]:
        if name == "head":
            return lines[: int(size)]
        if size[0] == "+":
            return lines[max(int(size) - 1, 0) :]
        return lines[max(len(lines) - abs(int(size)), 0) :]

    return Exit(True, whole.through(taken))


def grep(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    arguments = Arguments(words, _GREP_VALUES)
    patterns = arguments.all("-e", "--regexp")
    files = arguments.operands if patterns else arguments.operands[1:]
    patterns = patterns or arguments.operands[:1]
    is_fixed = name == "fgrep" or arguments.has("-F")
    is_extended = is_fixed or name in ("egrep", "rg") or arguments.has("-E", "-P")

    def is_wanted() -> Callable[[str], bool] | None:
        forms = [re.escape(each) if is_fixed else each for each in patterns]
        forms = [f"^{each}$" if arguments.has("-x") else each for each in forms]
        flags = re.IGNORECASE if arguments.has("-i") else 0
        tests = [matcher(each, is_extended=is_extended, flags=flags) for each in forms]
        if None in tests or arguments.has("-f", "-o", "-c", "-n", "-A", "-B", "-C"):
            return None
        return lambda line: any(t and t(line) for t in tests) != arguments.has("-v")

    if arguments.has("-l", "-L", "--files-with-matches"):  # no file is searched: undo covers them
        return Exit(
            None, Stream(as_text(f"{e}/{unknown('what grep finds')}" for e in files or "."))
        )
    if arguments.has("-r", "-R", "-c", "-q") or (name == "rg" and not files and not given.sources):
        return UNSURE
    whole = input_of(shell, files, given)
    return Exit(
        None, whole.through(lambda lines: (test := is_wanted()) and list(filter(test, lines)))
    )


def reorder(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    values = {"sort": "-o -k -t --output", "cut": "-d -f -c"}.get(name, "")
    if name == "cut":  # or `-d=` would be taken for an option with an empty value
        words = [part for each in words for part in (["-d", "="] if each == "-d=" else [each])]
    arguments = Arguments(words, values)
    files = arguments.operands[: {"tr": 0, "uniq": 1}.get(name)]
    whole = input_of(shell, files, given)

    def changed() -> str | None:
        lines = None if (given := whole.lines()) is None else _changed(name, arguments, given)
        return None if lines is None else as_text(lines)

    output = Stream(changed, whole.sources, is_filtered=whole.is_filtered and name != "tr")
    targets = arguments.operands[1:2] if name == "uniq" else arguments.all("-o", "--output")
    for target in targets:
        shell.files.write(shell.path(target, follow=True), output)
    return Exit(True) if targets else Exit(True, output)


def _changed(name: str, arguments: Arguments, lines: list[str]) -> list[str] | None:
    if name == "sort" and not arguments.has("-k", "-n", "-V", "-h"):
        return sorted(lines, reverse=arguments.has("-r"))
    if name == "uniq" and not arguments.options:
        return list(dict.fromkeys(lines))
    if name == "tr" and arguments.has("-d") and len(arguments.operands) == 1:
        return [
            each.translate(str.maketrans("", "", unescaped(arguments.operands[0])))
            for each in lines
        ]
    if name == "tr" and arguments.operands in (["\\n", "\\0"], ["\\n", " "], ["\\0", "\\n"]):
        return lines
    span = re.fullmatch(r"(\d{1,4})(-?)(\d{0,4})", arguments.value("-c", "-f") or "")
    if name != "cut" or not span:
        return None
    start, end = int(span[1]) - 1, int(span[3] or span[1]) if span[3] or not span[2] else None
    if arguments.has("-c"):
        return [each[start:end] for each in lines]
    mark = arguments.value("-d") or "\t"
    return [mark.join(each.split(mark)[start:end]) for each in lines]


def ls(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    arguments, folder = Arguments(words, "-I"), shell.folder
    operands = arguments.operands or ["."]
    if shell.files.disk is None or arguments.has("-l", "-R") or not all(map(is_known, operands)):
        return UNSURE

    def listed() -> str:
        found: dict[str, str] = {}
        for word in operands:
            path = shell.files.path_of(word, folder, follow=True)
            if shell.files.is_a_folder(path) and not arguments.has("-d"):
                names = [
                    n for n in shell.files.entries(path) if n[0] != "." or arguments.has("-a", "-A")
                ]
                found |= {name: f"{path}/{name}" for name in names}
            elif shell.files.find(path):
                found[word] = path
        times = {
            n: f.st_mtime if (f := shell.files.facts(path)) else 9e9 for n, path in found.items()
        }
        names = sorted(found, key=lambda each: (-times[each] if arguments.has("-t") else 0, each))
        return as_text(reversed(names) if arguments.has("-r") else names)

    return Exit(None, Stream(listed))
