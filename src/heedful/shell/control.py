"""The shell's conditions and loops."""

import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase

from tree_sitter import Node

from heedful.shell.state import Leave, Shell
from heedful.shell.syntax import text_of
from heedful.shell.values import DONE, UNSURE, Arguments, Exit, Stream, is_known, joined, unknown
from heedful.shell.words import Words

_EXPRESSIONS = ("unary_expression", "binary_expression", "parenthesized_expression")


def _if(shell: Shell, node: Node, given: Stream) -> Exit:
    clauses = [node, *(each for each in node.children if each.type.endswith("_clause"))]
    outputs, is_in_doubt = [], False
    for clause in clauses:
        kinds = [each.type for each in clause.children]
        split = kinds.index("then") if "then" in kinds else 0
        test, body = (
            [each for each in part if each.is_named and not each.type.endswith("_clause")]
            for part in (clause.children[:split], clause.children[split:])
        )
        is_met = shell.run_all(test, given).is_ok
        if is_met is not False:
            is_in_doubt |= is_met is None
            with shell.in_doubt(is_in_doubt):
                outputs.append(shell.run_all(body, given).output)
        if is_met:
            break
    return Exit(None, joined(outputs))


def _case(shell: Shell, node: Node, given: Stream) -> Exit:
    value, outputs = Words(shell).text(node.child_by_field_name("value")), []
    if ";&" in text_of(node) or "nocasematch" in shell.options:
        value = unknown(value)
    for item in (each for each in node.children if each.type == "case_item"):
        patterns = item.children_by_field_name("value")
        is_met = any(fnmatchcase(value, Words(shell).text(each)) for each in patterns)
        if is_met or not is_known(value):
            with shell.in_doubt(not is_known(value)):
                body = [each for each in item.named_children if each not in patterns]
                outputs.append(shell.run_all(body, given).output)
            if is_known(value):
                break
    return Exit(None, joined(outputs))


def _loop(shell: Shell, node: Node, rounds: Sequence[dict[str, list[str]]], given: Stream) -> Exit:
    if (body := node.child_by_field_name("body")) is None:
        return Exit(None)
    outputs, outer = [], shell.rounds
    shell.rounds *= len(rounds)
    try:
        shell.budget.expect(shell.rounds)
        for variables in rounds:
            shell.variables |= variables
            try:
                outputs.append(shell.run(body, given).output)
            except Leave as leave:
                if leave.args[0] == "break":
                    break
                if leave.args[0] != "continue":
                    raise
    finally:
        shell.rounds = outer
    return Exit(None, joined(outputs))


def _open_loop(shell: Shell, node: Node, variables: dict[str, list[str]], given: Stream) -> Exit:
    """Its rounds cannot be counted. In a second one, what the first changed is not known."""
    before = shell.variables | variables
    with shell.in_doubt(True):
        result = _loop(shell, node, [variables], given)
        if any(shell.variables.get(name) != values for name, values in before.items()):
            _loop(shell, node, [variables], given)
    return Exit(None, Stream(None, result.output.sources, is_filtered=result.output.is_filtered))


def _for(shell: Shell, node: Node, given: Stream) -> Exit:
    name, listed = node.child_by_field_name("variable"), node.children_by_field_name("value")
    if name is None:
        shell.forget(text_of(node).partition("))")[0])
        return _open_loop(shell, node, {}, given)
    values = Words(shell).fields(listed) if listed else shell.variable("@")
    return _loop(shell, node, [{text_of(name): [each]} for each in values], given)


def _while(shell: Shell, node: Node, given: Stream) -> Exit:
    """Only a loop over the lines of its input is known to end."""
    tests = [each for each in node.children_by_field_name("condition") if each.is_named]
    first = tests[0].children[0] if tests and tests[0].type == "list" else next(iter(tests), None)
    name = first and first.child_by_field_name("name")
    if first is None or name is None or text_of(name) != "read":
        with shell.in_doubt(True):
            shell.run_all(tests, given)
        return _open_loop(shell, node, {}, given)
    words = Words(shell).fields(first.children_by_field_name("argument"))
    names = Arguments(words, "-d -n -p -t -u").operands or ["REPLY"]
    has_separators = re.match(r"IFS=(?![ \t]|''|\"\")", text_of(first)) or "IFS" in shell.variables
    if (lines := given.lines()) is None or (names[1:] and has_separators) or "-a" in words:
        return _open_loop(shell, node, {each: [unknown(f"${each}")] for each in names}, given)
    split = (line.split(None, len(names) - 1) + [""] * len(names) for line in lines)
    rounds = [{n: [v] for n, v in zip(names, values, strict=False)} for values in split]
    return _loop(shell, node, rounds, given)


def _define(shell: Shell, node: Node, given: Stream) -> Exit:
    name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
    if name and body:
        shell.functions[text_of(name)] = body
    return DONE


def _negated(shell: Shell, node: Node, given: Stream) -> Exit:
    result = shell.run_all(node.named_children, given)
    return Exit(_not(result.is_ok), result.output)


def _unset(shell: Shell, node: Node, given: Stream) -> Exit:
    for name in node.named_children:
        shell.assign(text_of(name), [""])
    return DONE


def _test(shell: Shell, node: Node, given: Stream) -> Exit:
    def words(node: Node) -> Iterator[str]:
        for each in node.children:
            if each.type in _EXPRESSIONS:
                yield from words(each)
            else:
                yield Words(shell).text(each) if each.is_named else each.type

    return Exit(truth_of(shell, list(words(node))[1:-1])) if node.children else UNSURE


def _not(value: bool | None) -> bool | None:
    return None if value is None else not value


def truth_of(shell: Shell, words: Sequence[str]) -> bool | None:
    """Of the words of a `test`."""
    for marks, decisive in ((("||", "-o"), True), (("&&", "-a"), False)):
        if "(" not in words and (at := next((n for n, w in enumerate(words) if w in marks), 0)):
            sides = (truth_of(shell, words[:at]), truth_of(shell, words[at + 1 :]))
            if decisive in sides:
                return decisive
            return None if None in sides else not decisive
    if words and words[0] == "!":
        return _not(truth_of(shell, words[1:]))
    if not all(map(is_known, words)) or shell.files.disk is None:
        return None
    match words:
        case ["-z" | "-n" as mark, text]:
            return bool(text) == (mark == "-n")
        case ["-e" | "-f" | "-d" | "-s" | "-r" | "-w" as mark, name]:
            return _of_a_file(shell, mark, shell.path(name, follow=True))
        case [text, "=" | "==" | "!=" as mark, pattern]:
            return (text == pattern or fnmatchcase(text, pattern)) == (mark != "!=")
    return None


def _of_a_file(shell: Shell, mark: str, path: str) -> bool | None:
    if (node := shell.files.find(path)) is None:
        shell.tested_paths.add(path)
        return None if shell.may_have_made_files else False
    if mark == "-s":
        return facts.st_size > 0 if (facts := shell.files.facts(path)) else None
    return node.is_a_folder == (mark == "-d") if mark in ("-f", "-d") else True


STATEMENTS: dict[str, Callable[[Shell, Node, Stream], Exit]] = {
    "if_statement": _if,
    "case_statement": _case,
    "for_statement": _for,
    "c_style_for_statement": _for,
    "while_statement": _while,
    "function_definition": _define,
    "negated_command": _negated,
    "unset_command": _unset,
    "test_command": _test,
}
