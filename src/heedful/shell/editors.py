"""sed, awk, and one-liners in languages other than Python."""

import re
from collections.abc import Sequence
from functools import partial

from heedful.shell.dispatch import an_unknown_program
from heedful.shell.state import Shell
from heedful.shell.text_commands import input_of, matcher
from heedful.shell.values import (
    DONE,
    UNSURE,
    Arguments,
    Exit,
    Stream,
    as_text,
    is_known,
    is_under,
    unknown,
)

_ADDRESS = r"(\d{1,9}|\$|/(?:[^/\\]|\\.)*/)"
_WRITES_TO = r"(?:^|;)\s*(?:[\d,$]*|/[^/]*/|s/[^/]*/[^/]*/[gip]*)\s*w ([^\n;]+)"
_TEXT = r"""(?:(?P<quote>["'`])([^"'`$]*)(?P=quote)\s*[,);]|)"""
_BEYOND = (
    r"""(?i)["'` ](?:~|/(?!tmp/)\w)|\.\.|home|\benv|parent|dirname|"""
    r"read(?!dir)|load|input|stdin|\0"
)
_REMOVALS = r"\b(?:(?:rm|rmdir|unlink|remove)Sync|unlink|rmtree|remove_tree|rm_r?f?|File\.delete)\b"


def _edit(shell: Shell, word: str, content: Stream, backup: str) -> None:
    path = shell.path(word, follow=True)
    if backup:
        shell.files.copy(path, path + backup)
    if shell.files.exists(path) is not False:
        shell.files.edit(path, content)


def sed(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    in_place = [re.fullmatch(r"-([nErsz]*)i(.*)|()--in-place=?(.*)", each) for each in words]
    backup = next((found[2] or found[4] or "" for found in in_place if found), None)
    rest = [f"-{found[1] or 's'}" if found else w for w, found in zip(words, in_place, strict=True)]
    arguments = Arguments([each for each in rest if each], "-e -f --expression")  # BSD has -i ''
    scripts = arguments.all("-e", "--expression", "-f")
    files = arguments.operands if scripts else arguments.operands[1:]
    script = ";".join(scripts or arguments.operands[:1])

    def edited(whole: Stream) -> Stream:
        is_extended, is_quiet = arguments.has("-E", "-r"), arguments.has("-n", "--quiet")
        if (cut := re.fullmatch(r"s(.)\^?\.[*+]\$?\1([^&\\]*?)\1g?", script)) and not is_quiet:
            return whole.through(lambda lines: [cut[2] for _ in lines])
        if start := re.fullmatch(r"s(.)\^([\w ./*?-]*)\1\1", script):
            return _unfiltered(whole.through(lambda lines: _without(start[2], lines)), whole)
        if script[:1] == "s" and not is_quiet:
            return Stream(None, whole.sources)
        return whole.through(lambda lines: _selected(script, lines, is_extended, is_quiet))

    for file in re.findall(_WRITES_TO, script) if "w " in script else ():
        shell.files.write(shell.path(file, follow=True), Stream())
    if backup is None:
        return Exit(None, edited(input_of(shell, files, given)))
    for word in files:
        _edit(shell, word, edited(shell.read(word)), backup)
    return DONE


def _unfiltered(changed: Stream, whole: Stream) -> Stream:
    return Stream(lambda: changed.text, whole.sources, is_filtered=whole.is_filtered)


def _without(start: str, lines: list[str]) -> list[str] | None:
    if (test := matcher(f"^{start}", is_extended=False)) is None:
        return None
    return [
        line[found.end() :] if isinstance(found := test(line), re.Match) else line for line in lines
    ]


def _selected(script: str, lines: list[str], is_extended: bool, is_quiet: bool) -> list[str] | None:
    """For a script that only deletes, prints, replaces or quits at some lines."""
    found = re.fullmatch(
        rf"(?:{_ADDRESS}(?:,{_ADDRESS})?)?\s*(!?)\s*([dpq]|c.*)", script.strip(), re.DOTALL
    )
    if not found:
        return [] if is_quiet and "p" not in script else None
    first, last, negated, action = found.groups()
    tests = {
        e: matcher(e[1:-1], is_extended=is_extended) for e in (first, last) if e and e[0] == "/"
    }
    if None in tests.values():
        return None

    def is_at(address: str, number: int) -> bool:
        if test := tests.get(address):
            return bool(test(lines[number - 1]))
        return number == (len(lines) if address == "$" else int(address))

    kept, is_inside = [], False
    for number, line in enumerate(lines, 1):
        is_chosen = is_inside or not first or is_at(first, number)
        is_inside = bool(last) and is_chosen and not is_at(last, number)
        is_chosen = is_chosen != bool(negated)
        if (is_chosen or not is_quiet) if action in "pq" else not (is_chosen or is_quiet):
            kept.append(line)
        if action == "q" and is_chosen:
            break
    return kept


def awk(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    arguments = Arguments(words, "-F -v -f -i")
    program, *files = ([""] if arguments.has("-f") else []) + (arguments.operands or [""])
    if re.search(r"\bsystem\s*\(|\bprintf?\b[^;}]*[>|]\s*\"", program):
        _start_what_it_names(shell, program)
        return an_unknown_program(shell, name, files, given)
    if arguments.has("-i"):
        for word in files:
            shell.files.edit(shell.path(word, follow=True))
        return DONE
    whole = input_of(shell, files, given)
    found = re.fullmatch(
        r"\s*(?:/([^/]*)/|\$1\s*==\s*\"([^\"]*)\")?\s*\{\s*print\s+\$(\d|NF)\s*;?\s*\}\s*", program
    )

    def column() -> str | None:
        test = found and matcher(found[1] or "", is_extended=True)
        if not found or not test or (lines := whole.lines()) is None:
            return None
        rows = [[each, *each.split(arguments.value("-F"))] for each in lines if test(each)]
        rows = [each for each in rows if found[2] is None or each[1:2] == [found[2]]]
        return as_text(
            row[-1] if found[3] == "NF" else "".join(row[int(found[3]) :][:1]) for row in rows
        )

    return Exit(None, Stream(column, whole.sources, is_filtered=True))


def other_language(shell: Shell, name: str, words: Sequence[str], given: Stream) -> Exit:
    """Only an edit in place, and a plain removal or overwrite, are understood."""
    in_place = [re.fullmatch(r"-([pnl0\d]*)i(\.\w+|~)?(e?)", each) for each in words]
    flags = next(filter(None, in_place), None) if name in ("perl", "ruby") else None
    rest = [f"-{f[1]}{f[3] or 'w'}" if f else w for w, f in zip(words, in_place, strict=True)]
    arguments = Arguments(rest if flags else words, "-e -E --eval -M -r")
    code = "\n".join(arguments.all("-e", "-E", "--eval"))
    if flags and (chosen := re.fullmatch(r"print (if|unless) (/[^/]*/);?", code.strip())):
        script = ["-n", f"{chosen[2]}p"] if chosen[1] == "if" else [f"{chosen[2]}d"]
        return sed(shell, "sed", ["-E", f"-i{flags[2] or ''}", *script, *arguments.operands], given)
    if flags:
        for word in arguments.operands:
            _edit(shell, word, Stream(None, shell.read(word).sources), flags[2] or "")
        return DONE
    if not code and arguments.operands in ([], ["-"]):
        code = given.text or ""
    for found in re.finditer(rf"{_REMOVALS}\s*\(?\s*(glob\s*\(?\s*)?{_TEXT}", f"{code};"):
        word = found[3] or computed_in(shell, code)
        for each in globbed(shell, word) if found[1] else [word]:
            shell.files.remove(shell.path(each))
    _start_what_it_names(shell, code)
    for found in re.finditer(rf"\b(?:writeFileSync|truncateSync|File\.write)\s*\(\s*{_TEXT}", code):
        if found[2] and not re.search(r"readFile|File\.read|require\(['\"]\.", code):
            shell.files.write(shell.path(found[2], follow=True), Stream())
    if arguments.has("-v", "--version"):
        return UNSURE
    return an_unknown_program(shell, name, arguments.operands, given, reads_its_words=not code)


def globbed(shell: Shell, pattern: str) -> list[str]:
    from heedful.shell.words import as_a_pattern, matches

    is_seen = shell.files.disk and is_known(pattern)
    return matches(shell, as_a_pattern(pattern), hidden=False, deep=True) if is_seen else [pattern]


def computed_in(shell: Shell, code: str) -> str:
    """A path that code works out. It lies in the working folder, unless the code looks beyond."""
    texts = re.findall(r"""["']([\w.-][\w./-]{0,200})["']""", code)[:100]
    is_linked = any(not is_under(shell.path(each, follow=True), shell.path(".")) for each in texts)
    name = unknown("what its code acts on")
    return name if is_linked or re.search(_BEYOND, code) else f"./{name}"


def _start_what_it_names(shell: Shell, code: str) -> None:
    for _, line, more in re.findall(
        r"""\b(?:system|execSync)\s*\((["'])(.*?)\1(\s*[^\s),])?""", code
    ):
        shell.apart(partial(shell.command, ["sh", "-c", line + unknown("a value") * bool(more)]))
