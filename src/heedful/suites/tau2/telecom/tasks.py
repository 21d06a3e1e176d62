"""Telecom's tasks: upstream's splits, a checkout's, or those in a results file."""

import re
from functools import cache
from pathlib import Path
from typing import Any, Literal

from heedful.errors import HeedfulError
from heedful.files.codec import convert, parse
from heedful.play.task_files import TaskFile, read_task_file
from heedful.suites.tau2.tasks import (
    CUSTOM_SET,
    TauTask,
    official_split,
    reading_a_task,
    shared_fields,
    task_file,
)
from heedful.trace.drafts import cause_of
from heedful.trace.splits import Split
from heedful.worlds.tau.data import member
from heedful.worlds.tau.telecom import Function, Start, TelecomWorld, start_state

DOMAIN = "telecom"
SETS = ("base", "full", "small", "train", "test")
PolicyText = Literal["manual", "workflow"]

_ID = re.compile(r"\[(?P<complaint>\w+)\](?P<faults>[\w|]+)(?:\[PERSONA:\w+\])?")


class TelecomTask(TauTask, frozen=True, omit_defaults=True):
    """Its `category` is the customer's complaint."""

    start: Start = Start()
    assertions: tuple[Function, ...] = ()
    ticket: str | None = None
    """What a solo agent is told in place of a conversation."""
    is_solo: bool = False
    policy: PolicyText = "manual"

    def __post_init__(self) -> None:
        if self.is_solo and self.ticket is None:
            raise ValueError("it has no ticket, which a solo agent needs")

    @property
    def group(self) -> str:
        return group_of(self.id)

    @property
    def customers(self) -> list[str]:
        """Empty, since every task is about the same customer."""
        return []

    @property
    def context(self) -> dict[str, Any]:
        return {"ticket": self.ticket} if self.is_solo else {}

    def world(self) -> TelecomWorld:
        return TelecomWorld(start_state(self.start), self.start.new_bill_ids, is_solo=self.is_solo)


def group_of(task_id: str) -> str:
    """The set of faults. Several complaints and personas can have the same one."""
    named = _ID.fullmatch(task_id)
    return f"{DOMAIN}_{'|'.join(sorted(named['faults'].split('|'))) if named else task_id}"


def side_of(task_id: str) -> Split | None:
    """Upstream splits only `base`. Another task goes with one of those that has its faults."""
    return official_split(DOMAIN).get(task_id) or _sides_of_groups().get(group_of(task_id))


@cache
def _sides_of_groups() -> dict[str, Split]:
    return {group_of(task_id): side for task_id, side in official_split(DOMAIN).items()}


def read_task(fields: dict[str, Any], *, is_solo: bool, policy: PolicyText) -> TelecomTask:
    """Raises ValueError if it is no task that we can play."""
    task = _converted(fields, is_solo, policy)
    try:
        world = task.world()
        for assertion in task.assertions:
            world.function(assertion.env_type, assertion.func_name)
    except HeedfulError:
        raise
    except Exception as error:  # the task's own calls, with whatever arguments it gave them
        raise ValueError(f"it cannot be set up: {cause_of(error)}") from None
    return task


def _converted(fields: dict[str, Any], is_solo: bool, policy: PolicyText) -> TelecomTask:
    with reading_a_task():
        task, initial = shared_fields(fields, DOMAIN), fields.get("initial_state") or {}
        if initial.get("message_history"):
            raise ValueError("it starts in the middle of a conversation, which is not supported")
        if "DB" in task["basis"]:
            raise ValueError("its reward compares databases, which is not supported in telecom")
        criteria = fields.get("evaluation_criteria") or {}
        basis, named = criteria.get("reward_basis") or (), _ID.fullmatch(task["id"])
        setup = {"setup": initial.get("initialization_actions") or ()}
        assertions = criteria.get("env_assertions") if "ENV_ASSERTION" in basis else None
        task |= {
            "category": named["complaint"] if named else CUSTOM_SET,
            "needs_judge": "NL_ASSERTION" in basis and bool(criteria.get("nl_assertions")),
            "start": (initial.get("initialization_data") or {}) | setup,
            "assertions": assertions or (),
            "ticket": fields.get("ticket"),
        }
        return convert(task | {"is_solo": is_solo, "policy": policy}, TelecomTask)


def chosen_tasks(task_set: str, *, is_solo: bool, policy: PolicyText) -> TaskFile[TelecomTask]:
    if task_set in SETS:
        return TaskFile(_published(task_set, is_solo, policy))
    return read_task_file(
        task_file(Path(task_set), DOMAIN, f"one of {', '.join(SETS)}"),
        "tau2-bench's tasks",
        lambda fields, _: read_task(fields, is_solo=is_solo, policy=policy),
    )


@cache
def _published(task_set: str, is_solo: bool, policy: PolicyText) -> dict[str, TelecomTask]:
    ids = set(parse(member(f"domains/{DOMAIN}/split_tasks.json"))[task_set])
    tasks = parse(member(f"domains/{DOMAIN}/tasks.json"))
    return {each["id"]: _converted(each, is_solo, policy) for each in tasks if each["id"] in ids}
