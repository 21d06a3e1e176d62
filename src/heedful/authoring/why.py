"""Each rule's decision on a logged call, with the values that it read."""

from collections.abc import Iterable, Iterator

from heedful.authoring.rulings import Backtest, Ruled, name_of
from heedful.errors import HeedfulError
from heedful.trace.events import Episode
from heedful.trace.phrases import clip, count, did_you_mean


def calls_named(wanted: str, backtest: Backtest, episodes: Iterable[Episode]) -> Iterator[Ruled]:
    """`wanted` is a conversation, with `#N` for its Nth call. Without that, all under a rule."""
    name, _, number = wanted.rpartition("#")
    name, number = (name, number) if name and number.isdecimal() else (wanted, "")
    names, is_found = [], False
    for episode in episodes:
        names.append(name_of(episode))
        if names[-1] == name:
            for ruled in backtest.rulings(episode, lambda each: each == int(number or each)):
                if number or any(not each.is_implied for each in ruled.gates):
                    is_found = True
                    yield ruled
            calls = count(len(list(episode.executions())), "call")
    if name not in names:
        hint = did_you_mean(name, names[:5_000]) or f" The first is {clip(names[0], 80)}."
        raise HeedfulError(f"The logs have no conversation {name}.{hint}")
    if not is_found:
        raise HeedfulError(f"{name} has {calls}{'' if number else ', and no rule is on any'}.")


def explanation(ruled: Ruled) -> str:
    lines = [f"{ruled.name} {ruled.call()}: {ruled.decision().action}"]
    for gate in ruled.gates:
        decision = ruled.decision(gate)
        if decision.rule or not gate.is_implied:
            reason = ruled.conversation.hidden(decision.reason)
            lines.append(f"  {gate.name}: {decision.action}{reason and '. '}{reason}")
            lines += [f"    {each}" for each in ruled.values_read(gate)]
    return "\n".join(lines if lines[1:] else [*lines, "  No rule is on this tool."])
