"""Flags made from the options of a suite or a format."""

import argparse
from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec import inspect

from heedful.cli.flags import comma_list
from heedful.formats import all_formats
from heedful.play.suite import Options
from heedful.suites import find_suite, suite_names


def add_run_options(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    from heedful.suites.own import OwnSuite

    names = suite_names()
    parser.add_argument(
        "suite",
        metavar="SUITE",
        help=f"{', '.join(names)}, or your own .py file; several, with commas; or all",
    )
    # The suite is nearly always the first argument. Later ones may be the values of flags.
    words = arguments if not arguments or arguments[0].startswith("-") else arguments[:1]
    named = next((find_suite(word) for word in words if word in names), None)
    is_own = named is None and any(word.endswith(".py") for word in words)
    if named := OwnSuite if is_own else named:
        agents = ", ".join(f"scripted/{name}" for name in named.scripted_agents)
        group = parser.add_argument_group(
            "your suite" if is_own else named.name, f"Its scripted agents: {agents}."
        )
        _add_options(group, named.run_options)
    else:
        parser.epilog = "`heedful run SUITE --help` also lists that suite's own flags."


def add_audit_options(parser: argparse.ArgumentParser) -> None:
    for each in all_formats():
        _add_options(parser, each.audit_options)


def _add_options(parser: argparse._ActionsContainer, options: type[Options]) -> None:
    described = inspect.type_info(options)
    assert isinstance(described, inspect.StructType)
    for option in described.fields:
        if option.name in ("seed", "split"):
            continue  # every run has those flags
        assert isinstance(option.type, inspect.Metadata), "each option needs a description"
        summary = (option.type.extra_json_schema or {})["description"]
        flag = "--" + option.name.replace("_", "-")
        parser.add_argument(flag, help=summary, **_flag_shape(option.type.type))


def _flag_shape(kind: inspect.Type) -> dict[str, Any]:
    match kind:
        case inspect.UnionType(types=(inspect.IntType(), inspect.LiteralType(values=values))):
            metavar = "{" + ",".join(["N", *map(str, values)]) + "}"
            return {"type": partial(_number_or_one_of, values), "metavar": metavar}
        case inspect.UnionType():
            return _flag_shape(next(t for t in kind.types if not isinstance(t, inspect.NoneType)))
        case inspect.BoolType():
            return {"action": "store_true"}
        case inspect.LiteralType():
            return {"choices": kind.values}
        case inspect.VarTupleType(item_type=inspect.LiteralType(values=values)):
            metavar = "{" + ",".join(map(str, values)) + "}"
            return {"type": partial(_some_of, values), "action": "extend", "metavar": metavar}
        case inspect.IntType():
            return {"type": int, "metavar": "N"}
        case inspect.FloatType():
            return {"type": float, "metavar": "X"}
    return {}


def _number_or_one_of(allowed: Sequence[object], text: str) -> int | str:
    if not text.isdecimal() and text not in allowed:
        words = ", ".join(map(str, allowed))
        raise argparse.ArgumentTypeError(f"{text!r} is neither a whole number nor among {words}")
    return int(text) if text.isdecimal() else text


def _some_of(allowed: Sequence[object], text: str) -> list[str]:
    chosen = comma_list(text)
    for item in chosen:
        if item not in allowed:
            raise argparse.ArgumentTypeError(
                f"{item!r} is not among {', '.join(map(str, allowed))}"
            )
    return chosen
