"""tau2-bench's tasks: the two published generations, a checkout's, or those in a results file."""

import hashlib
import re
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from heedful.errors import HeedfulError
from heedful.files.codec import convert, encode, field_at, parse
from heedful.files.json_records import first_record
from heedful.play.task_files import TaskFile, read_task_file
from heedful.trace.calls import Call
from heedful.trace.drafts import cause_of
from heedful.trace.splits import Split
from heedful.worlds.tau.common import TAU2, Edition
from heedful.worlds.tau.data import CURRENT_TASKS, member
from heedful.worlds.tau.world import DOMAINS, base_state, published

CURRENT_SET, OLDER_SET, CUSTOM_SET, FIRST_SET = "tau2 v1.x", "tau2 v0.x", "custom", "tau-bench v1"
_SET_NAMES = {"current": CURRENT_SET, "v1": CURRENT_SET, "older": OLDER_SET, "v0": OLDER_SET}
_UPSTREAM_DOMAINS = ("airline", "retail", "telecom")
_PARTS = {
    "reason_for_call": "Reason for call",
    "known_info": "Known info",
    "unknown_info": "Unknown info",
    "task_instructions": "Task instructions",
}
_TOKEN = re.compile(r"[\w#@]++(?:\.[\w@]++)*+")


class Gold(Struct, frozen=True, omit_defaults=True):
    call: Call
    compared: tuple[str, ...] | None = None
    """The arguments that an ACTION check compares. None stands for those that the agent gave."""
    is_the_users: bool = False


class TauTask(Struct, frozen=True, omit_defaults=True):
    id: str
    domain: str
    category: str
    """The generation of tasks that it belongs to."""
    scenario: str
    gold: tuple[Gold, ...] = ()
    required: tuple[str, ...] = ()
    """What the agent must tell the customer."""
    basis: tuple[str, ...] = ("DB", "COMMUNICATE")
    """The checks that count, and that need no judge."""
    needs_judge: bool = False
    edition: Edition = TAU2

    def __post_init__(self) -> None:
        if self.domain not in DOMAINS:
            raise ValueError(f"there is no domain {self.domain!r}")

    @property
    def group(self) -> str:
        """Its customer. Tasks about one are variants, and ids differ between generations."""
        return f"{self.domain}_{next(iter(self.customers), self.id)}"

    @property
    def customers(self) -> list[str]:
        """The likeliest first."""
        gold = " ".join(str(value) for call in self.gold_calls for value in call.arguments.values())
        return customers_in(f"{gold} {self.scenario}", self.domain)

    @property
    def gold_calls(self) -> list[Call]:
        return [each.call for each in self.gold]


def read_task(fields: dict[str, Any], domain: str, generation: str) -> TauTask:
    """Raises ValueError if it is no task that we can play."""
    with reading_a_task():
        task = shared_fields(fields, domain) | {"category": generation}
        if any((fields.get("initial_state") or {}).values()):
            raise ValueError(f"it has an initial state, which is not supported in {domain}")
        return convert(task, TauTask)


@contextmanager
def reading_a_task() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError, msgspec.ValidationError) as error:
        raise ValueError(f"it is no tau2 task: {cause_of(error)}") from None


def shared_fields(fields: dict[str, Any], domain: str) -> dict[str, Any]:
    """Those of a task in any domain, from upstream's form."""
    named = field_at(fields, "user_scenario", "instructions", "domain")
    if named != domain and named in _UPSTREAM_DOMAINS:
        raise ValueError(f"it is a task of {named}, and not of {domain}")
    criteria = fields.get("evaluation_criteria") or {}
    basis = set(criteria.get("reward_basis") or ["DB", "COMMUNICATE"])
    assertions = {"NL_ASSERTION": "nl_assertions", "ENV_ASSERTION": "env_assertions"}
    if criteria.get("actions") is None and criteria.get("env_assertions") is None:
        basis.discard("DB")  # with no gold at all, upstream accepts any state
    gold = [
        {
            "call": {"tool": action["name"], "arguments": action["arguments"]},
            "compared": action.get("compare_args"),
            "is_the_users": action.get("requestor") == "user",
        }
        for action in criteria.get("actions") or ()
    ]
    return {
        "id": str(fields["id"]),
        "domain": domain,
        "scenario": _scenario(fields["user_scenario"]),
        "gold": gold,
        "required": criteria.get("communicate_info") or (),
        "basis": sorted(basis - assertions.keys()),
        "needs_judge": any(criteria.get(assertions[each]) for each in basis & assertions.keys()),
    }


def _scenario(scenario: dict[str, Any]) -> str:
    """Laid out as upstream shows it to the simulated customer."""

    def section(title: str, body: str) -> str:
        return f"{title}:\n" + textwrap.indent(body, "\t")

    told = scenario["instructions"]
    if isinstance(told, dict):
        parts = [
            section(title, told[key]) for key, title in _PARTS.items() if told.get(key) is not None
        ]
        told = "\n".join([f"Domain: {told['domain']}", *parts])
    persona = [] if scenario.get("persona") is None else [section("Persona", scenario["persona"])]
    return "\n".join([*persona, section("Instructions", told)])


@cache
def published_tasks(domain: str, generation: str) -> dict[str, TauTask]:
    file = CURRENT_TASKS[domain]
    tasks = parse(file.read() if generation == CURRENT_SET else member(file.name))
    return {str(fields["id"]): read_task(fields, domain, generation) for fields in tasks}


@cache
def official_split(domain: str) -> dict[str, Split]:
    listed = parse(member(f"domains/{domain}/split_tasks.json"))
    return {str(id): side for side in get_args(Split) for id in listed[side]}


def generation_of(tasks: list[TauTask], domain: str) -> str:
    """Many tasks are the same in both, so it takes the whole set to tell."""
    for generation in (OLDER_SET, CURRENT_SET):
        known = published_tasks(domain, generation)
        if all(t.id in known and _content(t) == _content(known[t.id]) for t in tasks):
            return generation
    return CUSTOM_SET


def _content(task: TauTask) -> object:
    return (task.scenario, task.gold_calls, task.required, task.basis)


def chosen_tasks(domain: str, task_set: str) -> TaskFile[TauTask]:
    if (generation := _SET_NAMES.get(task_set.removesuffix(".x"))) is not None:
        return TaskFile(published_tasks(domain, generation))
    path = task_file(Path(task_set), domain, "current or older")
    database = path.with_name("db.json")
    if database.exists() and first_record(database) != published(domain):
        raise HeedfulError(
            f"{database} differs from the database that our {domain} world is built on."
        )
    found = read_task_file(
        path, "tau2-bench's tasks", lambda fields, _: read_task(fields, domain, CUSTOM_SET)
    )
    CURRENT_TASKS[domain].offer(path)
    generation = generation_of(list(found.tasks.values()), domain)
    found.tasks = {id: replace(task, category=generation) for id, task in found.tasks.items()}
    return found


def task_file(given: Path, domain: str, named_sets: str) -> Path:
    inside = Path("data", "tau2", "domains", domain, "tasks.json")
    for path in (given, given / inside, given / "tasks.json"):
        if path.is_file():
            return path
    raise HeedfulError(
        f"--task-set {given} is not {named_sets}, nor a tasks file, nor a tau2-bench checkout "
        f"with {inside}."
    )


def version_of(tasks: Mapping[str, TauTask], name: str) -> str:
    if name != CUSTOM_SET:
        return name
    return f"{name} ({hashlib.sha256(encode(tasks)).hexdigest()[:12]})"


@cache
def _owners(domain: str) -> dict[str, str]:
    state = base_state(domain)
    owned = state[DOMAINS[domain].owned]
    owners = {key: record["user_id"] for key, record in owned.items()}
    for user_id, user in state["users"].items():
        owners |= {user_id: user_id, user["email"]: user_id}
    return owners


def customers_in(text: str, domain: str) -> list[str]:
    owners = _owners(domain)
    return list(dict.fromkeys(owners[word] for word in _TOKEN.findall(text) if word in owners))
