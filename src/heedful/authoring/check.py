"""All that can be found out about a policy before it is enforced."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from heedful.authoring.inspection import inspected
from heedful.authoring.known_tools import KnownTools
from heedful.authoring.policy_tests import failures
from heedful.authoring.rulings import Backtest
from heedful.authoring.tallies import Tally
from heedful.authoring.written_policy import WrittenPolicy
from heedful.errors import HeedfulError
from heedful.files.text import read_text
from heedful.guard.gate import EXPLICIT_CONSENT
from heedful.policy.needs import lacks_of
from heedful.policy.places import Places, Remark
from heedful.policy.toml import UNKNOWN_TOOLS, Policy, PolicyError
from heedful.trace.events import Episode
from heedful.trace.phrases import clip, count, did_you_mean, printable


@dataclass
class Checked:
    path: str
    remarks: list[Remark] = field(default_factory=list)
    policy: Policy | None = None
    """None if it does not load."""
    conversations: int = 0
    has_tools: bool = False
    failed_tests: int = 0
    tallies: dict[str, Tally] = field(default_factory=dict)
    uncovered: list[str] = field(default_factory=list)
    """The tools that may write, and that no rule is on."""
    not_quoted: list[str] = field(default_factory=list)

    @property
    def faults(self) -> list[Remark]:
        return [each for each in self.remarks if each.is_a_fault]

    def lines(self, *, has_examples: bool) -> Iterator[str]:
        for each in sorted(self.remarks, key=lambda e: (not e.is_a_fault, e.line or 0)):
            yield f"{'fault' if each.is_a_fault else 'warning'}: {each.shown(self.path)}"
        if self.policy is None:
            return
        if self.tallies:
            yield f"\nOn {count(self.conversations, 'conversation')}:"
        for name, tally in self.tallies.items():
            yield f"  {name}: {tally.summary()}"
            if has_examples:
                yield from (f"    {e}" for shown in tally.examples.values() for e in shown)
        if self.uncovered:
            yield f"\nNo rule covers these writes: {', '.join(self.uncovered)}."
        if self.not_quoted:
            yield "\nNo rule quotes these sentences:"
            yield from (f"  - {each}" for each in self.not_quoted)
        tests, faults = len(self.policy.tests), len(self.faults)
        passed = f"{tests - self.failed_tests:,} of {count(tests, 'test')} passed"
        yield (
            f"\n{self.path}: {count(len(self.policy.written), 'rule')}, "
            f"{count(faults, 'fault') if faults else 'no fault found'}. "
            f"{passed if tests else 'It has no tests'}."
        )
        if not self.has_tools:
            yield "No tool's name or field was checked. For that, give logs or -- SERVER COMMAND."

    def text(self, *, has_examples: bool) -> str:
        return printable("\n".join(self.lines(has_examples=has_examples)).lstrip("\n"))


def check(
    path: str,
    episodes: Iterable[Episode] = (),
    tools: KnownTools | None = None,
    *,
    host: str = "wrapper",
    written: WrittenPolicy | None = None,
    masked: Sequence[str] = (),
) -> Checked:
    """`tools` are those known beforehand. The episodes add to them."""
    read_text(Path(path), "TOML")  # a file that cannot be read is no fault of the policy
    try:
        backtest = Backtest(path, masked)
    except PolicyError as error:
        return Checked(path, list(error.mistakes))
    except HeedfulError as error:
        return Checked(path, [Remark(None, "", str(error).removeprefix(path).lstrip(":, "))])
    if (policy := backtest.choice.policies.get(path)) is None:
        raise HeedfulError(f"{path} is no policy. Name it in a policy's `gates`, and check that.")
    found, tools = Checked(path, policy=policy), KnownTools() if tools is None else tools
    for episode in episodes:
        tools.learn_from(episode)
        _count(found, backtest, episode)
    failed = list(failures(policy, backtest.rules, tools.definitions))
    found.remarks = [*inspected(policy, tools), *failed]
    found.remarks += _of_the_gates(found, backtest, tools, host)
    found.has_tools, found.failed_tests = bool(tools), len(failed)
    found.uncovered = _uncovered(backtest, tools)
    if written:
        found.remarks += _misquotes(policy, written)
        found.not_quoted = written.not_quoted(each.table.quote or "" for each in policy.written)
    return found


def _count(found: Checked, backtest: Backtest, episode: Episode) -> None:
    if not found.conversations:
        found.tallies = {g.name: Tally(g) for g in backtest.rules.guard.gates if not g.is_implied}
    found.conversations += 1
    for ruled in backtest.rulings(episode):
        fired = {each.gate for each in ruled.execution.fires}
        for gate in () if ruled.logged.call.problem else ruled.gates:
            if gate.name in fired or not gate.is_implied:
                found.tallies.setdefault(gate.name, Tally(gate)).add(ruled)


def _of_the_gates(
    found: Checked, backtest: Backtest, tools: KnownTools, host: str
) -> Iterator[Remark]:
    assert found.policy is not None
    places, names = Places(found.policy.text), [each.gate.name for each in found.policy.written]
    is_faulty = {each.subject for each in found.faults}

    def remark(name: str, message: str, is_a_fault: bool) -> Remark:
        if name in names:
            return Remark(
                places.line("rule", names.index(name)), f"rule {name}", message, is_a_fault
            )
        return Remark(places.line_of_a_setting("gates"), f"gate {name}", message, is_a_fault)

    for rule in found.policy.written:
        if rule.table.then == "ask" and rule.table.approver is None:
            message = 'It may be put to the user. Say approver = "user", or "operator" for staff.'
            yield remark(rule.gate.name, message, False)
    for gate, message, is_fatal in lacks_of(host, backtest.rules.guard.gates):
        yield remark(gate.name, f"It {message}", is_fatal)
    for gate, message, _ in lacks_of("proxy", backtest.rules.guard.gates):
        if host == "wrapper" and gate.name not in names:
            yield remark(gate.name, f"It {message}", False)
    for gate in backtest.choice.own_gates if tools else ():
        for tool in sorted(gate.unmatched(tools)) if gate.name not in names else ():
            message = f"It is on {tool}, which is no tool here.{did_you_mean(tool, tools)}"
            yield remark(gate.name, message, tools.is_whole)
    for name, tally in found.tallies.items():
        if (doubt := tally.doubt()) and f"rule {name}" not in is_faulty:
            yield remark(name, *doubt)


def _uncovered(backtest: Backtest, tools: KnownTools) -> list[str]:
    gates = [each for each in backtest.choice.own_gates if each.name != UNKNOWN_TOOLS]
    kinds = {n: (e.kind if (e := tool.likely_effect) else "unknown") for n, tool in tools.items()}
    kinds |= {name: each.effect for name, each in backtest.choice.declarations.items()}
    gates += (each for each in backtest.rules.guard.gates if each.name == EXPLICIT_CONSENT)
    return [
        clip(name, 80) + " (effect unknown)" * (kind == "unknown")
        for name, kind in sorted(kinds.items())
        if kind != "read" and not any(each.is_on(name) for each in gates)
    ]


def _misquotes(policy: Policy, written: WrittenPolicy) -> Iterator[Remark]:
    for number, rule in enumerate(policy.written):
        line, quote = Places(policy.text).line("rule", number, "quote"), rule.table.quote
        if not quote:
            yield Remark(line, f"rule {rule.gate.name}", "It has no quote.", False)
        elif missing := written.lacks(quote):
            message = f"The written policy does not say {clip(missing, 120)!r}."
            yield Remark(line, f"rule {rule.gate.name}", message)
