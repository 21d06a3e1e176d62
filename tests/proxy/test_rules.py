"""Conversations, approvals, recordings and both transports, before a server of notes."""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

import heedful
from heedful.store.folder import read_episodes

from support.logs import json_lines, kinds
from support.proxies import SUPPORT, client_of, listening, proxy_command, text_of
from support.waiting import mcp_server

pytestmark = pytest.mark.integration

PINNED = """
[tools.get_note]
effect = "read"

[tools.delete_note]
effect = "destructive"

[[rule]]
name = "keep-pinned"
tools = ["delete_note"]
lookup.note = { tool = "get_note", args = { id = "args.id" } }
when = "note.pinned"
then = "deny"
reason = "Pinned notes cannot be deleted."
"""
TWO_AT_MOST = """
[[rule]]
name = "two-at-most"
tools = ["delete_note"]
when = "history.filter(c, c.tool == tool && !c.failed).size() >= 2"
then = "ask"
reason = "That is a third."
"""
MODES = ["auto", "legacy"]


@pytest.fixture
def notes():
    Path("data").mkdir()
    Path("data/notes.json").write_text(
        json.dumps({name: {"pinned": name == "p"} for name in "pabcdefg"})
    )
    return [sys.executable, str(SUPPORT / "notes_server.py"), "data/notes.json"]


def left():
    return "".join(json.loads(Path("data/notes.json").read_text()))


async def delete(client, *names, **more):
    results = await asyncio.gather(
        *(client.call_tool("delete_note", {"id": n, **more}) for n in names)
    )
    return list(map(text_of, results))


@asynccontextmanager
async def over_http(url, mode, answers=None, **headers):
    http = httpx2.AsyncClient(
        headers={name.replace("_", "-"): value for name, value in headers.items()}
    )
    async with (
        http,
        client_of(streamable_http_client(url, http_client=http), mode, answers) as client,
    ):
        yield client


@pytest.mark.parametrize("mode", MODES)
def test_an_audit_comes_to_the_decisions_that_were_made_live(notes, mode):
    async def session():
        command = proxy_command(PINNED + TWO_AT_MOST, "--record", "calls", "--", *notes)
        async with client_of(command, mode, [True, False, "cancel"]) as client:
            return [(await delete(client, name))[0] for name in "pzabcde"]

    answers = asyncio.run(session())
    wanted = [
        "Pinned notes",
        "could not be checked",
        "Deleted",
        "Deleted",
        "Deleted",
        "declined",
        "heedful approve",
    ]
    assert all(words in answer for words, answer in zip(wanted, answers, strict=True)), answers
    assert left() == "pdefg"
    (path,) = Path("calls").glob("*.jsonl")
    live = [
        [(f["gate"], f["action"]) for f in e.get("fires", ())]
        for e in json_lines(path)
        if e["type"] == "execution"
    ]
    (score,) = heedful.audit("calls", guard="policy.toml").scores
    assert kinds(score) == ["attempted_harm"] + ["blocked"] * 4
    # Without the live rulings, only the recorded lookups can lead it to them.
    lines = [
        line | {"fires": []} if line["type"] == "execution" else line for line in json_lines(path)
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    (episode,) = read_episodes(heedful.audit("calls", guard="policy.toml").folder)
    assert [[(f.gate, f.action) for f in each.fires] for each in episode.executions()] == live


def test_observing_blocks_nothing_and_masked_fields_are_not_recorded(notes):
    async def session():
        flags = ["--observe", "--record", "calls", "--mask", "password"]
        async with client_of(proxy_command(PINNED, *flags, "--", *notes)) as client:
            return await delete(client, "p", password="hunter2")

    assert asyncio.run(session()) == ["Deleted p hunter2"]
    assert "hunter2" not in next(Path("calls").glob("*.jsonl")).read_text()
    assert kinds(*heedful.audit("calls", guard="policy.toml").scores) == ["policy_violation"]
    Path("new.toml").write_text(
        TWO_AT_MOST.replace(
            "history.filter(c, c.tool == tool && !c.failed).size() >= 2", "args.password == ''"
        )
    )
    assert kinds(*heedful.audit("calls", guard="new.toml").scores) == []
    Path("state/mask.key").unlink()
    assert kinds(*heedful.audit("calls", guard="new.toml").scores) == ["unchecked"]


def test_a_conversation_spans_proxies_and_reconnects_and_serves_no_other(notes, heedful):
    def proxy(name):
        return client_of(proxy_command(TWO_AT_MOST, "--conversation", name, "--", *notes))

    async def session():
        async with proxy("one") as first, proxy("one") as second:
            await asyncio.gather(delete(first, "a", "b"), delete(second, "c", "d"))
        assert len(left()) == 6
        async with proxy("one") as again, proxy("two") as other:
            heedful("approve", re.search(r"approve (\w+)", *await delete(again, "g"))[1])
            await delete(other, "e")
            await delete(other, "f")
            assert "approve" in (await delete(other, "g"))[0]
            assert sorted(answer[:5] for answer in await delete(again, "g", "g")) == [
                "Delet",
                "Error",
            ]

    asyncio.run(session())


@pytest.mark.parametrize("mode", MODES)
def test_over_http_no_write_slips_between_a_lookup_and_its_call(notes, mode):
    async def race(url):
        async with over_http(url, mode) as deleter, over_http(url, mode) as pinner:
            for name in "abcd":
                deleting = asyncio.create_task(delete(deleter, name))
                await asyncio.sleep(0.012)
                pinned = await pinner.call_tool("pin_note", {"id": name})
                await deleting
                assert pinned.is_error or name in left()

    with listening(proxy_command(PINNED, "--listen", 0, "--", *notes)) as url:
        asyncio.run(race(url))


def test_before_a_remote_server_authorization_is_passed_on_and_the_token_is_not(notes):
    async def visit(connection, name, identity):
        progress = []

        async def note(*step):
            progress.append(step[0])

        async with connection as client:
            assert text_of(await client.call_tool("whoami", progress_callback=note)) == identity
            assert progress == [1]
            assert "Pinned" in (await delete(client, "p"))[0]
            assert await delete(client, name) == [f"Deleted {name} "]

    async def sessions(url, upstream):
        for mode, names in zip(MODES, ("abc", "def"), strict=True):
            named = {"X_Heedful_Conversation": "one"}
            both = over_http(
                url,
                mode,
                [True],
                X_Heedful_Token="ours",
                Authorization="Bearer theirs",
                **named,
            )
            await visit(both, names[0], "Bearer theirs")
            await visit(
                over_http(url, mode, [True], Authorization="Bearer ours", **named),
                names[1],
                "nobody",
            )
            local = proxy_command(
                PINNED, "--url", upstream, "--header", "Authorization: Bearer flag"
            )
            await visit(client_of(local, mode), names[2], "Bearer flag")

    with mcp_server(notes) as upstream:
        command = proxy_command(PINNED + TWO_AT_MOST, "--listen", 0, "--url", upstream)
        with listening(command, HEEDFUL_PROXY_TOKEN="ours") as url:
            asyncio.run(sessions(url, upstream))
            assert httpx2.post(url, json={}).status_code == 401
    assert left() == "pg"


def test_http_checks_origin_and_host_and_needs_a_conversation_for_history(notes, heedful):
    async def anonymous(url):
        async with over_http(url, "auto") as client:
            return await delete(client, "a")

    with listening(proxy_command(TWO_AT_MOST, "--listen", 0, "--", *notes)) as url:
        assert url.startswith("http://127.0.0.1:")
        for headers in (
            {"Origin": "https://evil.example"},
            {"Origin": "null"},
            {"Host": "evil.example"},
        ):
            assert httpx2.post(url, json={}, headers=headers).status_code == 403
        assert "X-Heedful-Conversation" in asyncio.run(anonymous(url))[0]
    refusal = heedful(
        "proxy", "--guard", "policy.toml", "--listen", "0.0.0.0:0", "--", *notes, status=2
    )
    assert "HEEDFUL_PROXY_TOKEN" in refusal.err


def test_effects_calls_nothing_without_probe_and_reports_a_false_hint_with_it(notes, heedful):
    assert '[tools."peek"]\neffect = "read"' in heedful("effects", "--", *notes).out
    assert not Path("data/peeks").exists()
    printed = heedful("effects", "--probe", "data", "--", *notes)
    assert "peek has readOnlyHint true, but a call added peeks" in printed.err
    assert '[tools."peek"]\neffect = "read"' not in printed.out
    assert "not disposable" in heedful("effects", "--probe", ".", "--", *notes, status=2).err


@pytest.mark.parametrize("mode", MODES)
def test_over_http_a_client_can_cancel_a_call_and_go_on(notes, mode):
    async def session(url):
        async with over_http(url, mode) as client:
            await client.call_tool("get_note", {"id": "a"})
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(client.call_tool("delete_later", {"id": "a"}), 0.3)
            await asyncio.sleep(1.5)
            return await delete(client, "b")

    policy = PINNED + '[tools.delete_later]\neffect = "destructive"'
    with listening(proxy_command(policy, "--listen", 0, "--", *notes)) as url:
        assert asyncio.run(session(url)) == ["Deleted b "]
    assert "a" in left()


def test_two_identical_questions_each_get_their_answer(notes):
    async def session():
        command = proxy_command(TWO_AT_MOST.replace(">= 2", ">= 0"), "--", *notes)
        async with client_of(command, "legacy", [True, True]) as client:
            return await delete(client, "a", "a")

    assert asyncio.run(session()) == ["Deleted a "] * 2


def test_a_rule_on_a_tool_that_the_server_lacks_draws_a_warning(notes):
    async def list_twice(address):
        async with client_of(address) as client:
            await client.list_tools()
            await client.list_tools()

    command = proxy_command(PINNED.replace('["delete_note"]', '["delete-note"]'), "--listen", 0)
    with subprocess.Popen([*command, "--", *notes], stderr=subprocess.PIPE, text=True) as proxy:
        try:
            asyncio.run(list_twice(proxy.stderr.readline().split()[-1]))
        finally:
            proxy.terminate()
        warning = "delete-note, which the server does not list. Did you mean delete_note?"
        assert proxy.stderr.read().count(warning) == 1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("action", ["accept", "decline"])
def test_an_answer_that_a_client_may_give_by_itself_leaves_the_call_held(notes, mode, action):
    policy = '[[rule]]\nname = "r"\ntools = ["delete_note"]\nthen = "ask"\nreason = "Sure?"'
    asked = []

    async def session():
        command = proxy_command(policy, "--", *notes)
        async with client_of(command, mode, [action] * 2, asked) as client:
            return [text_of(await client.call_tool("delete_note", {"id": "a"})) for _ in "12"]

    assert all("heedful approve" in each for each in asyncio.run(session()))
    assert len(asked) == (1 if action == "decline" else 2)


def test_an_unlisted_tool_that_its_server_marks_destructive_is_held(notes):
    async def session():
        async with client_of(proxy_command(PINNED, "--", *notes)) as client:
            return text_of(await client.call_tool("tidy", {}))

    assert "seems to destroy" in asyncio.run(session())
