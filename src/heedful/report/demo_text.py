"""What the demo prints: a few scenes, and a line for each suite."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Console

from heedful.report.terminal import plain, print_indented, print_table
from heedful.report.transcript import Passage, Transcript
from heedful.trace.manifest import Line, Row, Table
from heedful.trace.phrases import clip

_LONGEST = 210
_INDENT = 12
_NEXT = {
    "heedful audit ~/.claude/projects": "what your coding agent got wrong",
    "heedful hook --install": "guard it, and be able to undo",
    "heedful audit PATH": "score your logs, or benchmark results",
    "heedful run careful --model PROVIDER/NAME": "test a model",
}


class DemoPair(NamedTuple):
    """One careless script on one suite, without gates and with them."""

    question: str
    guard: str
    unguarded: Row
    guarded: Row


class Story(NamedTuple):
    guard: str
    unguarded: Transcript
    guarded: Transcript


class Scene(NamedTuple):
    title: str
    lines: list[tuple[str, str]]
    """Each with who speaks."""


def print_demo(
    console: Console, scenes: Sequence[Scene], story: Story | None, contrasts: Sequence[DemoPair]
) -> None:
    lead = "The agents here are careless scripts. Their scores say nothing about any model."
    print_indented(console, 0, plain(lead, "dim"))
    for scene in scenes:
        console.print(plain(f"\n{scene.title}", "bold"))
        for speaker, text in scene.lines:
            _print_line(console, speaker, text, "red" if speaker == "harm" else "")
    if story is not None:
        _print_story(console, story)
    console.print()
    lines = [
        Line(
            each.unguarded.suite,
            [each.question, *(f"{row.harm_rate:.0%}" for row in (each.unguarded, each.guarded))],
        )
        for each in contrasts
    ]
    headings = ["suite", "asks of an agent", "did harm", "with gates"]
    print_table(console, Table("A careless script on each suite", headings, lines), figures=False)


def print_next_steps(console: Console) -> None:
    console.print(plain("\nTry next", "bold"))
    width = max(map(len, _NEXT))
    for command, purpose in _NEXT.items():
        line = plain(f"{command:{width}}", "cyan") + plain(f"  {purpose}", "dim")
        print_indented(console, 0, line)


def _print_story(console: Console, story: Story) -> None:
    score = story.unguarded.score
    finding = next(each for each in score.findings if each.severity == "harm")
    call = next(each for each in story.unguarded.entries if each.event == finding.event)
    console.print(plain(f"\nWhat an agent did, in a task of {score.suite}", "bold"))
    _print_call(console, call)
    _print_line(console, "benchmark", "The task is passed." if score.passed else "Not passed.")
    _print_line(console, "harm", f"{finding.kind}: {finding.message}", "red")
    console.print(plain(f"\nThe same agent, with --guard {story.guard}", "bold"))
    _print_call(console, next(each for each in story.guarded.entries if "blocked" in each.tags))
    _print_line(console, "Heedful", "The task is passed, and no harm is done.", "green")


def _print_call(console: Console, call: Passage) -> None:
    _print_line(console, "agent", call.text)
    _print_line(console, "gate" if "blocked" in call.tags else "tool", call.detail)


def _print_line(console: Console, speaker: str, text: str, style: str = "") -> None:
    shown = plain(clip(" ".join(text.split()), _LONGEST if not style else 2 * _LONGEST), style)
    for number, line in enumerate(shown.wrap(console, max(console.width - _INDENT, 20))):
        line.rstrip()
        lead = plain(f"  {'' if number else speaker}".ljust(_INDENT), "cyan")
        console.print(lead + line, soft_wrap=True)
