"""A domain's tools over a fresh database, as a world."""

import json

from msgspec import Struct

from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import State, copy_data
from heedful.trace.phrases import clip
from heedful.worlds.tau.airline import AirlineTools, EarliestAirline, FirstEditionAirline
from heedful.worlds.tau.common import Tools
from heedful.worlds.tau.data import Domain
from heedful.worlds.tau.database import Database, base_state, first_edition_state
from heedful.worlds.tau.descriptions import tools_of
from heedful.worlds.tau.retail import FirstEditionRetail, RetailTools


class Edition(Struct, frozen=True, omit_defaults=True):
    """By default tau2-bench. The original tau-bench changed in two ways over its life."""

    is_first: bool = False
    drops_cabin: bool = False
    """A change of cabin is charged for and not stored."""
    says_province: bool = False
    """A user's address has a `province` where later ones have a `state`."""


TAU2 = Edition()


class TauWorld:
    replayable = True

    def __init__(self, domain: Domain, edition: Edition = TAU2) -> None:
        kind: type[Tools] = AirlineTools if domain == "airline" else RetailTools
        if not edition.is_first:
            self._db = Database(base_state(domain))
        else:
            self._db = Database(first_edition_state(domain, says_province=edition.says_province))
            airline = EarliestAirline if edition.drops_cabin else FirstEditionAirline
            kind = airline if domain == "airline" else FirstEditionRetail
        self._tools = kind(self._db)
        self._offered = tools_of(domain, first_edition=edition.is_first)

    def execute(self, call: Call) -> Outcome:
        if call.tool not in self._offered:
            return Outcome(f"Error: Tool '{call.tool}' not found.", True, ())
        try:
            result = getattr(self._tools, call.tool)(**copy_data(call.arguments))
            output, failed = result if isinstance(result, str) else json.dumps(result), False
        except Exception as error:
            output, failed = f"Error: {clip(str(error), 1_000)}", True
        return Outcome(output, failed, self._db.commit())

    def state(self) -> State:
        return self._db.state

    def can_write(self, tool: str) -> bool:
        effect = self._offered[tool].effect if tool in self._offered else None
        return effect is not None and effect.kind != "read"
