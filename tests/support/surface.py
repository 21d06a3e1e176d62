"""Heedful's public surface, as one fact a line.

At a release, add its facts: `python tests/support/surface.py > tests/data/released/COMMIT.txt`.
"""

import contextlib
import dataclasses
import inspect
import io
import pkgutil
import re
import typing

import msgspec

import heedful
from heedful.cli import main

EXTENSION_POINTS = """
    checks:CHECKS checks.actions:gather guard.gate:deny guard.gate:gate play.scripts:calling
    play.scripts:worked play.suite:Suite trace.calls:Call trace.calls:Outcome trace.changes:diff
    trace.events:Reply trace.findings:KINDS trace.findings:finding trace.scores:Verdict
    trace.tools:Brief trace.tools:Effect trace.tools:Tool
""".split()  # noqa: SIM905
"""What the examples in docs/extending.md have imported."""

SUITES = ("careful", "asynctool", "tau2-airline", "tau2-retail", "calbench", "own.py")
_PROTOCOLS = ("__call__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__")


def facts():
    found, seen = [], set()
    public = {name: getattr(heedful, name) for name in heedful.__all__}
    seen.update(value for value in public.values() if inspect.isclass(value))
    for name, value in public.items():
        found += _signature(name, value)
        found += _members(name, value, seen) if inspect.isclass(value) else []
        found += _returned(f"{name}()", value, seen) if inspect.isfunction(value) else []
    for path in EXTENSION_POINTS:
        value = pkgutil.resolve_name(f"heedful.{path}")
        found += _signature(path, value) if callable(value) else [path]
    return list(dict.fromkeys(found + _commands()))


def _signature(name, function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # an exception class
        return [name]
    # A new argument that is required would break every caller.
    required = [each.name for each in parameters if _is_required(each)]
    lines = [f"{name} requires ({', '.join(required)})"]
    if inspect.iscoroutinefunction(function):
        lines.append(f"{name} is async")
    for place, each in enumerate(parameters):
        kind = each.kind.description
        if each.kind is each.POSITIONAL_OR_KEYWORD:
            kind = f"number {place}"
        default = "" if each.default is each.empty else f" = {_shown(each.default)}"
        lines.append(f"{name} takes {each.name} ({kind}){default}")
    return lines


def _is_required(parameter):
    is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_variadic


def _shown(default):
    return "a function" if inspect.isfunction(default) else repr(default)


def _members(path, kind, seen):
    """Records are named by the way to them, since their classes are not public."""
    lines = []
    for name, hint in _fields(kind).items():
        lines += [f"{path}.{name}", *_records_in(f"{path}.{name}", hint, seen)]
    ours = [each for each in kind.__mro__ if each.__module__.startswith("heedful")]
    for name, member in (pair for each in ours for pair in vars(each).items()):
        if name.startswith("_") and name not in _PROTOCOLS:
            continue
        if isinstance(member, property):
            lines += [f"{path}.{name}", *_returned(f"{path}.{name}", member.fget, seen)]
        elif inspect.isfunction(member) and (kind.__name__ in heedful.__all__ or name[0] == "_"):
            lines += _signature(f"{path}.{name}", member)
            lines += _returned(f"{path}.{name}()", member, seen)
    return lines


def _fields(kind):
    if issubclass(kind, msgspec.Struct):
        return {each.name: each.type for each in msgspec.structs.fields(kind)}
    if dataclasses.is_dataclass(kind):
        return {each.name: each.type for each in dataclasses.fields(kind)}
    return {}


def _returned(path, function, seen):
    return _records_in(path, function.__annotations__.get("return"), seen)


def _records_in(path, hint, seen):
    lines = [line for each in typing.get_args(hint) for line in _records_in(path, each, seen)]
    if inspect.isclass(hint) and hint.__module__.startswith("heedful") and hint not in seen:
        lines += _members(path, hint, seen | {hint})
    return lines


def _commands():
    commands = re.findall(r"^    (\w+)  ", _help(), re.MULTILINE)
    lines = ["heedful --version"] if "--version" in _help() else []
    for command in [*commands, *(f"run {suite}" for suite in SUITES)]:
        text = _help(*command.split())
        words = re.findall(r"scripted/[a-z][\w-]*", text)
        for name, value in re.findall(r"^  (--[\w-]+|[A-Z]{2,})(?: (\S+))?", text, re.MULTILINE):
            if value.startswith("{"):
                words += [f"{name} {choice}" for choice in value.strip("{}").split(",")]
            else:
                words.append(f"{name} VALUE" if value else name)
        lines += [f"heedful {command} {word}" for word in words]
    return lines


def _help(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        main([*arguments, "--help"])
    return printed.getvalue()


if __name__ == "__main__":
    print("\n".join(facts()))
