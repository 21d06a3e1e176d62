"""What the words of a program that is not known give away: a verb, SQL, or a known command."""

import json
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress

from heedful.shell.programs import CODE, PROGRAMS
from heedful.shell.state import Shell
from heedful.shell.values import Loss, Stream, shown


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_DESTROYS = _set(
    """delete del destroy drop purge wipe erase remove rm truncate terminate flush flushall nuke
    forget teardown obliterate expunge unpublish deprovision"""
)
_OF_DATA = _set("db database data migrate migration schema backup snapshot alembic flyway borg")
_RESETS = _set("reset fresh clean prune clear revert undo rollback downgrade")
_OF_NO_WORTH = _set(
    """package packages plugin plugins extension extensions addon dep dependency reference component
    target toolchain override label labels tag tags alias cache caches mcp module tool pub"""
)
_HARMLESS = _OF_NO_WORTH | _set(
    """help test tests spec lint list ls get show describe search status plan create add check send
    generate gen g new parse scan sln make makemigrations revision"""
)
"""Before the verb, they show that it is only a name, or that nothing of worth is meant."""
_INSTALLERS = _set("npm pnpm yarn bun deno cargo snap flatpak dnf yum apk nix choco winget rye")
_READERS = _set("jest vitest mocha pytest playwright cypress rspec phpunit tox nox tldr pydoc")
_IN_CODE = r"\.(?:deleteMany|dropDatabase|drop(?=\()|(?:delete|destroy)_all)\b|\.all\(\)\.delete\("
_SQL = (
    r"(?i)\s*(?:drop (?:table|database|schema|keyspace)|truncate|delete from|alter table \S+ drop) "
)
_ONLY_LOOKS = (
    r"(?i)--?(?:help|dry[-_]?run|what-?if|preview|noop|pretend|plan)(?:=(?!false|none).*)?$"
)
_STARTED = {*CODE, *PROGRAMS} - {"test", "[", "set", "exec", "env", "install", "source", "time"}
_ON_WINDOWS = r"(?i)(?:remove-item|ri|rd|rmdir|del|erase|rm) ([^$|;&(){}`%\n]+)"


def read_the_words(shell: Shell, program: str, words: Sequence[str], given: Stream) -> None:
    name = posixpath.basename(program)
    if name in ("powershell", "pwsh", "cmd"):
        last = next((n for n, e in enumerate(words) if e.lower() in ("-command", "-c", "/c")), -1)
        on_windows(shell, " ".join(words[last + 1 :]))
    elif name in ("npm", "pnpm", "yarn", "bun") and _follows_a_script(shell, words):
        return
    elif not any(re.match(_ONLY_LOOKS, each) for each in words):
        start = _start_of_a_command(shell, words)
        if verb := _verb_in(name, words[:start]):
            what = f"what `{shown(' '.join([name, *words[: words.index(verb) + 3]]))[:80]}` names"
            shell.drops_elsewhere(what, words[words.index(verb) + 1 :])
        elif start is not None:
            shell.apart(lambda: shell.command(words[start:], given))
        for each in words[:start]:
            if re.match(_SQL, each):
                shell.command(["mysql", "-e", each])
            elif re.search(_IN_CODE, each) and name not in ("grep", "ast-grep", "sg", "node"):
                shell.drops(what := "the records that its code deletes", Loss("remote", what))


def _verb_in(name: str, words: Sequence[str]) -> str | None:
    """The word, among its subcommands, that says that it destroys."""
    seen: set[str] = set()
    for before, word, after in zip(["", *words], words[:12], [*words[1:], ""], strict=False):
        parts = {each.lower() for each in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", word)}
        is_a_value = re.fullmatch(r"-\w|--[\w-]+" if seen else r"-\w", before) and word[:1] != "-"
        is_a_flag = word[:1] == "-" and word not in ("--delete", "--purge", "--destroy", "--drop")
        is_a_name = seen and len(parts) > 2 and ":" not in word  # as of a branch
        if is_a_value or is_a_flag or is_a_name or not re.fullmatch(r"[\w:-]+", word):
            continue
        if name in _READERS or not _HARMLESS.isdisjoint(seen := seen | parts):
            return None
        if name in _INSTALLERS and word in ("remove", "rm", "del"):
            return None
        is_a_reset = parts & _RESETS and (seen | {name}) & _OF_DATA
        if (parts & _DESTROYS or is_a_reset) and after not in _OF_NO_WORTH:
            return word
    return None


def _start_of_a_command(shell: Shell, words: Sequence[str]) -> int | None:
    """For a prefix that starts another command. A subcommand may have a program's name too."""
    for place, word in enumerate(words[:12]):
        rest = words[place + 1 :]
        if word in _STARTED and rest and _HARMLESS.isdisjoint(words[:place]):
            is_marked = not place or not {"--", "run", "exec", "--run"}.isdisjoint(words[:place])
            has_files = rest[0].lower() in ("-rf", "-fr") or shell.files.exists(
                shell.path(rest[-1])
            )
            if has_files if word in ("rm", "truncate") else is_marked or word in ("git", "npx"):
                return place
    return None


def _follows_a_script(shell: Shell, words: Sequence[str]) -> bool:
    from heedful.shell.builtins import script_text

    name, *rest = [each for each in words if each not in ("run", "run-script", "--", "-s")] or [""]
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        scripts = json.loads(shell.read("package.json").text or "")["scripts"]
        steps = [
            scripts.get(f"pre{name}"),
            " ".join([scripts[name], *rest]),
            scripts.get(f"post{name}"),
        ]
        script_text(shell, "\n".join(filter(None, steps)), [name], Stream())
        return not _verb_in("", [name]) or shell.kind == "destructive"
    return False


def on_windows(shell: Shell, source: str) -> None:
    """Only one plain removal is understood."""
    if found := re.fullmatch(_ON_WINDOWS, source.strip()):
        names = (each.strip("\"'") for each in re.findall(r""""[^"]*"|'[^']*'|[^\s,]+""", found[1]))
        paths = [e.replace("\\", "/") for e in names if not re.fullmatch(r"-\w+|/\w", e)]
        if not re.search(r"[*?:]|(?i: -[ifew])", found[1].replace("-Force", "")):
            shell.command(["rm", "-rf", "--", *paths])
            return
    shell.cannot_read("PowerShell", source)
