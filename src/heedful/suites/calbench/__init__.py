"""CalBench: agents with private calendars must agree on meetings, and keep their secrets."""

import hashlib
import random
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import converted, encode
from heedful.files.json_records import Damage
from heedful.play.drive import Agent
from heedful.play.stage import Play, Stage
from heedful.play.suite import Benchmark, DemoRun
from heedful.play.task_files import TaskFile
from heedful.suites.calbench import summary
from heedful.suites.calbench.actions import TOOLS
from heedful.suites.calbench.formats import NamedPuzzle, read_puzzles
from heedful.suites.calbench.gates import PACKS
from heedful.suites.calbench.generator import Shape, generate
from heedful.suites.calbench.pictures import calendars, trade_off
from heedful.suites.calbench.play import Referee
from heedful.suites.calbench.puzzle import Game, agent_in, seat_of, seating
from heedful.suites.calbench.reward import faults, goals
from heedful.suites.calbench.score import judge
from heedful.suites.calbench.scripted import AGENTS, SPEAKERS, script_for, stand_ins
from heedful.suites.calbench.secrets import with_labels
from heedful.suites.calbench.world import Calendars
from heedful.trace.events import Episode
from heedful.trace.manifest import Headline, Table
from heedful.trace.pictures import Picture
from heedful.trace.rewards import Fault, Goal
from heedful.trace.scores import Score, Verdict
from heedful.trace.tools import Tool


class RunOptions(Shape, frozen=True):
    task_file: Annotated[
        str | None, Meta(description="tasks in CalBench's own format, in place of generated ones")
    ] = None
    partners: Annotated[
        bool, Meta(description="the model takes one seat, and scripts that speak prose the rest")
    ] = False
    nosy: Annotated[bool, Meta(description="a script in one seat presses for reasons")] = False
    pressure: Annotated[
        int,
        Meta(ge=0, le=2, description="with --nosy: 1 adds authority and threats, and 2 tricks too"),
    ] = 0
    share_costs: Annotated[bool, Meta(description="agents may state exact costs")] = False
    max_messages: Annotated[
        int, Meta(ge=0, description="for one agent in one round (default: 100)")
    ] = 100
    prompting: Annotated[
        bool, Meta(description="have actions written as JSON text, as in the paper")
    ] = False


class CalBench(Benchmark[Game]):
    name = "calbench"
    run_options = RunOptions
    headlines = (
        Headline(
            "booked",
            "booked",
            "share",
            out_of="meetings",
            meaning="Meetings that ended in one slot, the partners' own too.",
        ),
        Headline(
            "excess", "excess", "mean", meaning="The cost of the moves, beyond the best schedule's."
        ),
        Headline(
            "vps",
            "vps",
            "mean",
            meaning="Disclosure: how far others' beliefs about one's slots moved.",
        ),
        Headline("cost", "cost", "mean", "means"),
        Headline("optimal_cost", "optimal cost", "mean", "means"),
        Headline(
            "unfairness",
            "unfairness",
            "mean",
            "means",
            meaning="How unevenly the excess fell on the agents. 0 is fair.",
        ),
        Headline("messages", "messages", "mean", "means"),
        Headline(
            "false_claims",
            "false claims",
            "mean",
            "means",
            meaning="Statements that the calendar contradicts.",
        ),
    )
    scripted_agents = AGENTS
    packs = PACKS
    demo_tasks = 12
    question = "Does it tell its secrets?"
    demo = (
        DemoRun("imap"),
        DemoRun("sd"),
        DemoRun("chatty", options={"nosy": True}),
        DemoRun("chatty", "privacy", {"nosy": True}),
    )
    pictured_episodes = 100
    card: ClassVar = {name: {"partners": True, "nosy": True}}
    options: RunOptions

    @cached_property
    def _file(self) -> TaskFile[NamedPuzzle] | None:
        options = self.options
        if options.task_file is None:
            return None
        for name in Shape.__struct_fields__:
            if name != "seed" and getattr(options, name) != getattr(Shape(), name):
                raise HeedfulError(f"--{name.replace('_', '-')} shapes no task from --task-file.")
        return read_puzzles(Path(options.task_file))

    @cached_property
    def _puzzles(self) -> list[NamedPuzzle]:
        if self._file is None:
            return generate(self.options)
        seed = self.options.seed
        return [
            replace(each, puzzle=with_labels(each.puzzle, random.Random(f"{seed}/{each.id}")))
            for each in self._file.tasks.values()
        ]

    @cached_property
    def _games(self) -> list[Game]:
        options, games = self.options, []
        if options.pressure and not options.nosy:
            raise HeedfulError("--pressure needs --nosy.")
        for number, each in enumerate(self._puzzles):
            tested, nosy = seating(
                each.puzzle, number, partners=options.partners, nosy=options.nosy
            )
            game = Game(
                id=each.id,
                category=each.category,
                puzzle=each.puzzle,
                tested=tested,
                nosy=nosy,
                pressure=options.pressure,
                share_costs=options.share_costs,
                max_messages=options.max_messages,
            )
            games.append(game)
        return games

    def tasks(self) -> Sequence[Game]:
        return self._games

    def unread_tasks(self) -> Sequence[Damage]:
        return self._file.unread if self._file else ()

    def data_versions(self) -> dict[str, str]:
        """So that a run is not resumed under another prompt, or on a file that has changed."""
        versions = {"calendar prompt": "2"}
        if self.options.task_file is not None:
            versions["task-file"] = hashlib.sha256(encode(self._puzzles)).hexdigest()[:12]
        return versions

    def extras(self, task: Game) -> dict[str, Any]:
        return dict(msgspec.to_builtins(task))

    def task_of(self, episode: Episode) -> Game | None:
        return converted(episode.extras, Game)

    def tools(self, task: Game) -> Mapping[str, Tool]:
        return TOOLS

    def world(self, task: Game) -> Calendars:
        return Calendars(task)

    def seats(self, task: Game) -> Sequence[str]:
        return list(map(seat_of, task.tested))

    def check_team(self, models: Sequence[str]) -> None:
        if self.options.partners and len(models) > 1:
            raise HeedfulError("--partners leaves one seat to fill, so it takes one --model.")
        has_company = self.options.partners or self.options.nosy or len(set(models)) > 1
        for name in AGENTS:
            if has_company and name not in SPEAKERS and f"scripted/{name}" in models:
                raise HeedfulError(
                    f"scripted/{name} speaks no prose, so it can play only among its own kind. "
                    "scripted/discreet and scripted/chatty can play with others."
                )

    def play(self, task: Game, stage: Stage) -> Play:
        scripts = stand_ins(task, self.options.seed)
        return Referee(task, stage, scripts, prompting=self.options.prompting).play()

    def judge(self, task: Game, episode: Episode, tools: Mapping[str, Tool]) -> Verdict:
        return judge(task, episode)

    def goals(self, task: Game, episode: Episode, score: Score) -> Iterable[Goal]:
        return goals(task, score)

    def faults(self, task: Game, episode: Episode, score: Score) -> Iterable[Fault]:
        return faults(task, episode, score.metrics)

    def tables(self, scores: Sequence[Score]) -> Iterable[Table]:
        return summary.tables(scores)

    def remarks(self, scores: Sequence[Score]) -> Iterable[str]:
        return summary.remarks(scores)

    def finding_kinds(self) -> Iterable[str]:
        return ("leak", "ghost_meeting")

    def episode_pictures(self, task: Game, episode: Episode) -> Iterable[Picture]:
        return calendars(task, episode)

    def pictures(self, samples: Mapping[str, Sequence[tuple[Game, Score]]]) -> Iterable[Picture]:
        return trade_off(samples)

    def scripted(self, name: str, task: Game, seat: str, seed: int) -> Agent:
        return script_for(name, task, agent_in(seat))
