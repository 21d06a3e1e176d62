"""A proxy that runs for long: large results, long histories, edited rules and a full disk."""

import json
import resource
import sys
from pathlib import Path

import pytest

from support.proxies import SUPPORT, RawClient, proxy_command

pytestmark = pytest.mark.integration

BANK = ["--", sys.executable, SUPPORT / "bank_server.py"]


def rule(when, reason="No.", tools='["pay"]'):
    head = f'[[rule]]\nname = "r"\ntools = {tools}\nwhen = "{when}"\n'
    return f'{head}then = "deny"\nreason = "{reason}"\n'


def received():
    return list(map(json.loads, Path("received").read_text().splitlines()))


def test_the_server_gets_the_values_that_the_rules_saw_and_no_more():
    policy = 'tools.write = { effect = "write", paths = ["path"] }\n' + rule(
        "tool == 'pay' ? args.rush : inside(args.path, 'keep')", tools='["pay", "write"]'
    )
    with RawClient(proxy_command(policy, *BANK)) as client:
        assert "No." in client.call("pay", {"rush": "true"})
        assert "No." in client.call("write", {"path": "x/../keep/a"})
        client.call("pay", {"order": "7", "rush": "false"})
        client.call("pay", {"order": 7})
        client.call("write", {"path": "./b"})
    assert received() == [{"order": 7, "rush": False}, {"order": 7}, {"path": "./b"}]


def test_has_tells_an_empty_default_from_a_value_that_was_sent():
    when = "has(args.rush) || args.rush || history.exists(c, has(c.args.rush))"
    with RawClient(proxy_command(rule(when), *BANK)) as client:
        calls = [{}, {}, {"rush": False}, {"rush": None}]
        assert ["Done" in client.call("pay", each) for each in calls] == [True, True, False, False]


def test_a_call_waits_for_a_listing_that_failed():
    Path("busy").touch()
    with RawClient(proxy_command(rule("args.order == 1"), *BANK)) as client:
        assert "was not run" in client.call("pay", {"order": "1"})
        Path("busy").unlink()
        assert "No." in client.call("pay", {"order": "1"})


def test_a_gate_file_that_an_edit_adds_is_watched_even_if_it_is_broken():
    with RawClient(proxy_command(rule("false"), *BANK)) as client:
        client.call("pay", {})
        Path("more.py").write_text("import")
        Path("policy.toml").write_text('gates = ["more.py"]')
        assert "Done" in client.call("pay", {})
        Path("more.py").write_text("import heedful\nlimit = heedful.call_limits(total=0)")
        assert "limit of 0" in client.call("pay", {})


def test_generic_and_rules_on_the_history_outlast_many_calls_and_a_large_result():
    when = "history.exists(a, a.result.status != 'Done' || history.exists(b, b.failed))"
    with RawClient(proxy_command('gates = ["generic"]\n' + rule(when), *BANK)) as client:
        client.call("look", {"card": "large"}, size=300_000)
        assert all("Done" in client.call("look", {"card": str(n)}) for n in range(200))
        assert "Done" in client.call("pay", {"order": 1})


def test_observing_refuses_nothing(heedful):
    command = proxy_command(
        rule("true"), "--observe", "--record", "calls", "--conversation", "c", *BANK
    )
    with RawClient(command) as client:
        assert "Done" in client.call("Pay ", {})
        with next(Path("calls").glob("*.jsonl")).open("a") as file:
            file.write("rubbish\n")
        assert "Done" in client.call("pay", {"card": "x" * 200_000})
    assert "pay runs unchecked" in Path("proxy-errors").read_text()


def test_an_edited_policy_is_loaded_and_a_broken_edit_is_not():
    with RawClient(proxy_command(rule("false"), *BANK)) as client:
        assert "Done" in client.call("pay", {})
        Path("policy.toml").write_text(
            'gates = ["no_duplicate_write"]\n' + rule("args.rush", "Slowly.")
        )
        assert "already" in client.call("pay", {})
        for broken in (rule("args.rush &&"), "", None):
            Path("policy.toml").unlink() if broken is None else Path("policy.toml").write_text(
                broken
            )
            assert ["Slowly." in client.call("pay", {"rush": True}) for _ in "12"] == [True, True]
        Path("policy.toml").write_text(rule("false"))
        assert "Done" in client.call("pay", {"rush": True})
    said = Path("proxy-errors").read_text()
    assert (said.count("are now in force"), said.count("the old ones stay in force")) == (2, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="limits the files of another process")
def test_after_a_full_disk_the_client_is_told_whether_the_call_ran():
    flags = ("--record", "calls", "--conversation", "c")
    with RawClient(proxy_command('gates = ["no_duplicate_write"]', *flags, *BANK)) as client:
        client.call("pay", {"order": 1}, size=5_000)
        size = next(Path("calls").glob("*.jsonl")).stat().st_size
        limits = resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (size + 1_000, limits[1]))
        assert "Done" in client.call("pay", {"order": 2}, size=5_000)
        assert "the call was not run. The folder calls cannot be used" in client.call(
            "pay", {"order": 3}
        )
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, limits)
        assert "already taken effect" in client.call("pay", {"order": 2})
        assert "Done" in client.call("pay", {"order": 3})
    assert [each["order"] for each in received()] == [1, 2, 3]
