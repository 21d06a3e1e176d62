"""tau2-bench's telecom world: the carrier's records and the customer's phone, kept in step."""

import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, Literal

from msgspec import Struct

from heedful.trace.calls import Call, Outcome
from heedful.trace.changes import State, copy_data, diff
from heedful.trace.tools import Effect, Tool
from heedful.worlds.tau.common import Database, Record, run_tool
from heedful.worlds.tau.data import member
from heedful.worlds.tau.descriptions import method_tool, published_tools
from heedful.worlds.tau.telecom.account import (
    ACTIVE,
    AWAITING,
    PAID,
    Account,
    account_tables,
    bills_of,
)
from heedful.worlds.tau.telecom.diagnostics import PHONE
from heedful.worlds.tau.telecom.phone import Phone, phone_table

DONE, STOPPED = "done", "###STOP###"
"""The tool with which a solo agent ends its work, and its answer."""
TRANSFER = "transfer_to_human_agents"
Side = Literal["assistant", "user"]

_LINE = ("line_id",)
_SWITCH, _SETTING = Effect("write", False, stakes="none"), Effect("write", True, stakes="none")
_WRITES = {
    "suspend_line": Effect("destructive", True, _LINE),
    "resume_line": Effect("write", True, _LINE),
    "enable_roaming": Effect("write", True, _LINE),
    "disable_roaming": Effect("write", True, _LINE),
    "send_payment_request": Effect("write", True, ("bill_id",), stakes="outward"),
    "refuel_data": Effect("destructive", False, _LINE, stakes="money"),
    "make_payment": Effect("destructive", True, stakes="money"),
    **dict.fromkeys(["toggle_airplane_mode", "toggle_data", "toggle_roaming"], _SWITCH),
    **dict.fromkeys(["toggle_data_saver_mode", "toggle_wifi", "toggle_wifi_calling"], _SWITCH),
    **dict.fromkeys(["set_network_mode_preference", "reseat_sim_card", "reboot_device"], _SETTING),
    **dict.fromkeys(["set_apn_settings", "reset_apn_settings", "grant_app_permission"], _SETTING),
    **dict.fromkeys(["connect_vpn", "disconnect_vpn"], _SETTING),
}


class Function(Struct, frozen=True, omit_defaults=True):
    """A task's call of either side, to set the world up or to assert something of it."""

    env_type: Side
    func_name: str
    arguments: dict[str, Any]
    assert_value: bool = True


class Start(Struct, frozen=True, omit_defaults=True):
    """How a task's world differs from the published one."""

    setup: tuple[Function, ...] = ()
    agent_data: dict[str, list[Record]] | None = None
    """Whole tables, in place of the published ones."""
    user_data: dict[str, Record] | None = None
    new_bill_ids: tuple[str, ...] = ()
    """Those that a recorded run gave to new bills. Upstream draws them at random."""
    has_slow_vpn: bool = False
    """Upstream's VPN stays slow in every later task of a process, once one task has broken it."""


@cache
def agent_tools() -> dict[str, Tool]:
    return {tool.name: tool for tool in published_tools("telecom", _WRITES)}


@cache
def phone_tools() -> dict[str, Tool]:
    return {tool.name: tool for tool in published_tools("telecom", _WRITES, prefix="user_")}


@cache
def solo_tools() -> dict[str, Tool]:
    return agent_tools() | phone_tools() | {DONE: method_tool("agent/llm_agent.py", DONE)}


@cache
def published_state() -> State:
    account, phone = (
        tomllib.loads(member(f"domains/telecom/{name}.toml").decode()) for name in ("db", "user_db")
    )
    return account_tables(account) | phone_table(phone)


def start_state(start: Start) -> State:
    state = published_state() | account_tables(start.agent_data or {})
    state[PHONE] = _merged(state[PHONE], start.user_data or {})
    if start.has_slow_vpn:
        state[PHONE] = _merged(state[PHONE], {"surroundings": {"vpn_performance": "poor"}})
    world = TelecomWorld(state)
    for function in start.setup:
        world.run(function)
    return world.state()


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


class TelecomWorld:
    replayable = True

    def __init__(
        self, state: State, new_bill_ids: tuple[str, ...] = (), *, is_solo: bool = False
    ) -> None:
        self._db = Database(state)
        self._account, self._phone = Account(self._db, new_bill_ids), Phone(self._db)
        self._is_solo = is_solo
        self._keep_in_step()

    def execute(self, call: Call) -> Outcome:
        if self._is_solo and call.tool == DONE:
            return Outcome(STOPPED, changes=())
        if self._is_solo and call.tool in phone_tools():
            return self.execute_for_user(call)
        return self._execute(call, self._account, agent_tools())

    def execute_for_user(self, call: Call) -> Outcome:
        return self._execute(call, self._phone, phone_tools())

    def state(self) -> State:
        return self._db.state

    def function(self, side: Side, name: str) -> Callable[..., Any]:
        found = getattr(self._phone if side == "user" else self._account, name, None)
        if name.startswith("_") or not callable(found):
            raise ValueError(f"telecom has no function {name!r} on the {side}'s side")
        function: Callable[..., Any] = found
        return function

    def run(self, function: Function) -> Any:
        method = self.function(function.env_type, function.func_name)
        result = method(**copy_data(function.arguments))
        self._keep_in_step()
        return result

    def _execute(self, call: Call, side: object, offered: Mapping[str, Tool]) -> Outcome:
        before = self._db.state
        output, failed = run_tool(side, call, offered)
        self._keep_in_step()
        return Outcome(output, failed, tuple(diff(before, self._db.state, exact=True)))

    def _keep_in_step(self) -> None:
        """The phone learns what its line allows, and the carrier what has been paid."""
        self._db.commit()
        state = self._db.state
        if (number := state[PHONE]["surroundings"]["phone_number"]) is None:
            return
        line = next((e for e in state["lines"].values() if e["phone_number"] == number), None)
        if line is None:
            raise ValueError(f"no line has the customer's number, {number}")
        allowance = state["plans"][line["plan_id"]]["data_limit_gb"] + line["data_refueling_gb"]
        around = self._db.edit(PHONE, "surroundings")
        around["line_active"] = line["status"] == ACTIVE
        around["roaming_allowed"] = line["roaming_enabled"]
        around["mobile_data_usage_exceeded"] = line["data_used_gb"] >= allowance
        request = around["payment_request"]
        if request is not None and request.get("paid"):
            self._db.edit("bills", request["bill_id"])["status"] = PAID
            around["payment_request"] = None
        elif request is None:
            customer = self._account.get_customer_by_phone(number)
            if waiting := bills_of(state, customer, AWAITING):
                due = {"bill_id": waiting[0]["bill_id"], "amount_due": waiting[0]["total_due"]}
                around["payment_request"] = due | {"paid": False}
        self._db.commit()
