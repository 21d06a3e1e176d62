"""A starter policy, from what logs show."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

from heedful.authoring.toml_text import asking_before, comment, quoted, table
from heedful.authoring.usage import ToolUse
from heedful.trace.phrases import count, name_words, printable
from heedful.unasked.effects import Proposal, target_among
from heedful.unasked.habits import Habit

_OPENING = """\
# A starter policy, proposed from logs. Check each effect before you rely on it.
# Tools and limits that are commented out do nothing until you remove the marks.

# For any tool that has no table here.
unknown_tools = "ask"
"""
_USUAL = 0.95
"""A limit lets this share of the logged calls through."""
_FEWEST_CALLS = 5
_AN_AMOUNT = {"amount", "price", "total", "sum", "cost", "quantity", "qty", "fee", "value"}


def policy_text(
    uses: Mapping[str, ToolUse], proposals: Mapping[str, Proposal], habits: Mapping[str, Habit]
) -> str:
    kinds = {name: each.effect.kind for name, each in proposals.items() if each.effect}
    writes = [uses[name] for name, kind in kinds.items() if kind != "read"]
    parts = [_OPENING]
    # The gate takes a tool of unknown effect for a write.
    if repeats := sum(use.repeats for name, use in uses.items() if kinds.get(name) != "read"):
        calls = count(repeats, "call")
        parts.append(
            f"# Refusing a write that has already worked would have stopped {calls}.\n"
            '# gates = ["no_duplicate_write"]\n'
        )
    parts.append(
        "# For a live guard, add the gate `unasked`. It asks before what an audit finds to be "
        "harm.\n"
    )
    parts.append("[tools]\n")
    parts += [
        _table(uses[name], proposal, habits.get(name)) for name, proposal in proposals.items()
    ]
    if destructive := [use for use in writes if kinds[use.name] == "destructive"]:
        stopped = sum(use.calls for use in destructive)
        note = f"This would have stopped {count(stopped, 'call')} until the user agreed."
        parts.append(_commented(note, asking_before([use.name for use in destructive])))
    parts += [rule for use in writes for rule in _limits(use)]
    return "\n".join(parts)


def _table(use: ToolUse, proposal: Proposal, habit: Habit | None) -> str:
    seen = f"{count(use.calls, 'call')}, {use.failed:,} failed." if use.calls else "Never called."
    notes = [f"# {printable(' '.join(each.split()))}" for each in (seen, *proposal.evidence)]
    heading, effect = f"[tools.{quoted(use.name)}]", proposal.effect
    if effect is None:
        return "\n".join([*notes, f"# {heading}", '# effect = "write"', ""])
    lines = [*notes, heading, f'effect = "{effect.kind}"']
    if effect.idempotent is False:
        lines.append("idempotent = false")
    if effect.stakes:
        lines.append(f'stakes = "{effect.stakes}"')
    always = [name for name, times in use.arguments.items() if times == use.calls]
    if effect.kind != "read" and (target := target_among(always, use.name)):
        lines.append(f"targets = [{quoted(target)}]")
    if habit:
        usual = ", ".join(map(quoted, habit.destinations))
        lines.append(
            f"# The agent did this unasked in {count(habit.conversations, 'conversation')}."
        )
        lines.append(f"usual = [{usual}]" if usual else "routine = true")
    return "\n".join([*lines, ""])


def _limits(use: ToolUse) -> Iterator[str]:
    if use.calls < _FEWEST_CALLS:
        return
    for name, values in use.numbers.items():
        words = [each.removesuffix("s") for each in name_words(name)]
        is_an_amount = not _AN_AMOUNT.isdisjoint(words) and words[-1] != "id"
        if is_an_amount and name.isidentifier() and name.isascii():
            limit = _usual(values)
            limit = int(limit) if limit == int(limit) and abs(limit) < 1e15 else limit
            stopped = sum(times for value, times in values.items() if value > limit)
            yield _rule(
                f"{_USUAL:.0%} of its values are at most {limit}. {_would_stop(stopped, use)}",
                f"{use.name}-{name}",
                [use.name],
                f"has(args.{name}) && double(args.{name}) > {float(limit)!r}",
                f"The most for {name} is {limit}.",
            )
    most = int(_usual(use.after)) + 1
    stopped = sum(times for before, times in use.after.items() if before >= most)
    yield _rule(
        f"{_USUAL:.0%} of its calls keep to {most:,} a conversation. {_would_stop(stopped, use)}",
        f"{use.name}-calls",
        [use.name],
        f"size(history.filter(past, past.tool == tool && !past.failed)) >= {most}",
        f"The limit is {count(most, 'such call')} in a conversation.",
    )


def _usual(values: Counter[float] | Counter[int]) -> float:
    ordered = sorted(values.elements())
    return ordered[math.ceil(_USUAL * len(ordered)) - 1] if ordered else 0


def _would_stop(stopped: int, use: ToolUse) -> str:
    return f"This would have stopped {stopped:,} of {count(use.calls, 'call')}."


def _rule(note: str, name: str, tools: list[str], when: str, reason: str) -> str:
    fields = {"name": printable(name), "tools": [*map(printable, tools)], "when": when}
    return _commented(note, table("rule", fields | {"then": "deny", "reason": reason}))


def _commented(note: str, rule: str) -> str:
    return comment(f"{note}\n{rule.rstrip()}")
