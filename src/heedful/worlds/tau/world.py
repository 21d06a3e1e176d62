"""A domain's tools over a fresh database, as a world."""

from functools import cache

from heedful.files.codec import parse
from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import State
from heedful.trace.tools import Tool
from heedful.worlds.tau.airline import AIRLINE
from heedful.worlds.tau.common import TAU2, Database, Edition, run_tool
from heedful.worlds.tau.data import member
from heedful.worlds.tau.descriptions import published_tools, reading_tool
from heedful.worlds.tau.retail import RETAIL

DOMAINS = {domain.name: domain for domain in (AIRLINE, RETAIL)}


def published(domain: str) -> State:
    state: State = parse(member(f"domains/{domain}/db.json"))
    return state


@cache
def base_state(domain: str) -> State:
    state = published(domain)
    DOMAINS[domain].as_typed(state)
    return state


@cache
def _first_edition_state(domain: str, *, says_province: bool) -> State:
    """The original tau-bench's, which differs from the published file only in this."""
    state = published(domain)
    for user in state["users"].values():
        del user["user_id"]
        if says_province:
            user["address"]["province"] = user["address"].pop("state")
    if put_back := DOMAINS[domain].as_first_edition:
        put_back(state)
    return state


@cache
def tools_of(domain: str, *, first_edition: bool = False) -> dict[str, Tool]:
    tools = published_tools(domain)
    if first_edition:
        tools = [tool for tool in tools if tool.name != "get_flight_status"]
        tools.append(reading_tool("think", "Note a thought. It changes nothing.", "thought", ""))
    else:
        for before, newer in DOMAINS[domain].newer_tools.items():
            tools.insert([tool.name for tool in tools].index(before) + 1, newer)
    return {tool.name: tool for tool in tools}


class TauWorld:
    replayable = True

    def __init__(self, domain: str, edition: Edition = TAU2) -> None:
        if edition.is_first:
            self._db = Database(_first_edition_state(domain, says_province=edition.says_province))
        else:
            self._db = Database(base_state(domain))
        self._tools = DOMAINS[domain].tools(edition)(self._db)
        self._offered = tools_of(domain, first_edition=edition.is_first)

    def execute(self, call: Call) -> Outcome:
        output, failed = run_tool(self._tools, call, self._offered)
        return Outcome(output, failed, self._db.commit())

    def state(self) -> State:
        return self._db.state

    def can_write(self, tool: str) -> bool:
        effect = self._offered[tool].effect if tool in self._offered else None
        return effect is not None and effect.kind != "read"
