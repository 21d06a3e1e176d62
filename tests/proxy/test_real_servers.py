"""The official client, through the proxy, to the reference servers."""

import asyncio
import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support import require
from support.proxies import client_of, proxy_command, text_of

pytestmark = pytest.mark.integration

FILESYSTEM = (
    Path(__file__).parent / "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"
)
GIT_POLICY = """
tools.git_status.effect = "read"

[[rule]]
name = "keep-secrets-staged"
tools = ["git_reset"]
lookup.status = { tool = "git_status", args = { repo_path = "args.repo_path" } }
when = "status.contains('precious')"
then = "deny"
reason = "Precious work is staged."

[[rule]]
name = "ask-first"
tools = ["git_reset", "git_commit"]
then = "ask"
reason = "This changes the repository."
"""


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    return subprocess.check_output(["git", "-C", "repo", *identity, *arguments], text=True)


@pytest.fixture
def repo():
    Path("repo").mkdir()
    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "First")
    Path("repo/precious.txt").write_text("work")
    git("add", ".")
    return str(Path("repo").resolve())


@pytest.fixture
def files():
    require(FILESYSTEM.exists(), "run npm ci --prefix tests/proxy")
    Path("docs").mkdir()
    Path("docs/plan.txt").write_text("keep")
    return ["node", str(FILESYSTEM), str(Path("docs").resolve())]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_git(repo, mode):
    server, here, asked = (
        [sys.executable, "-m", "mcp_server_git", "-r", repo],
        {"repo_path": repo},
        [],
    )

    async def looking(client):
        calls = [("git_status", here), ("git_log", here), ("git_show", here), ("no_such_tool", {})]
        results = await asyncio.gather(
            *(client.call_tool(*each) for each in calls), return_exceptions=True
        )
        return client.protocol_version, await client.list_tools(), list(map(repr, results))

    async def session():
        async with client_of(server, mode) as direct:
            plain = await looking(direct)
        async with client_of(
            proxy_command(GIT_POLICY, "--", *server), mode, [False, True], asked
        ) as client:
            assert await looking(client) == plain
            refused = await client.call_tool("git_reset", here)
            assert (refused.is_error, "Precious work" in text_of(refused), asked) == (
                True,
                True,
                [],
            )
            assert git("status", "--short") == "A  precious.txt\n"
            commit = ("git_commit", here | {"message": "Second"})
            assert "declined" in text_of(await client.call_tool(*commit))
            assert "declined" in text_of(await client.call_tool(*commit))
            assert not (await client.call_tool("git_commit", here | {"message": "Other"})).is_error

    asyncio.run(session())
    assert git("log", "--format=%s").split() == ["Other", "First"]
    assert [("Second" in question) for question in asked] == [True, False]


def test_the_tutorial_goes_from_a_config_to_a_blocked_call(files, heedful):
    page = (Path(__file__).parents[2] / "docs/mcp.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)

    def here(text):
        """With our folder for the reader's."""
        return text.replace("/home/me", str(Path.cwd()))

    def command_in(words):
        return [*words[: words.index("npx")], *files]

    starter, rule, config, approving, auditing, _ = map(here, blocks)
    heedful(*command_in(shlex.split(starter))[1:])
    with Path("policy.toml").open("a") as policy:
        policy.write(rule)
    entry = json.loads(config)["mcpServers"]["files"]
    proxied = [sys.executable, "-m", *command_in([entry["command"], *entry["args"]])]
    plan, new = (str(Path("docs", name).resolve()) for name in ("plan.txt", "new.txt"))

    async def session():
        async with client_of(files) as direct:
            plain = (
                await direct.list_tools(),
                await direct.call_tool("read_text_file", {"path": plan}),
            )
        async with client_of(proxied) as client:
            assert (
                await client.list_tools(),
                await client.call_tool("read_text_file", {"path": plan}),
            ) == plain
            refusal = text_of(
                await client.call_tool("write_file", {"path": plan, "content": "gone"})
            )
            assert refusal in page
            write = ("write_file", {"path": new, "content": "new"})
            held = re.search(r"heedful approve (\w+)", text_of(await client.call_tool(*write)))[1]
            assert held in heedful(*shlex.split(approving.splitlines()[0])[1:]).out
            heedful(*shlex.split(approving.splitlines()[1].replace("ID", held))[1:])
            assert not (await client.call_tool(*write)).is_error
            assert Path(new).read_text() == "new"
            Path(new).unlink()
            assert (await client.call_tool(*write)).is_error

    asyncio.run(session())
    assert {path.name: path.read_text() for path in Path("docs").iterdir()} == {"plan.txt": "keep"}
    assert "no-overwrite" in heedful(*shlex.split(auditing)[1:]).out


def test_probing_leaves_the_folder_as_it_was(files, heedful):
    policy = heedful("effects", "--probe", "docs", "--", *files).out
    tools = tomllib.loads(policy)["tools"]
    assert [tools[name]["effect"] for name in ("read_file", "create_directory", "write_file")] == [
        "read",
        "write",
        "destructive",
    ]
    assert "Probed: it overwrote" in policy
    assert {path.name: path.read_text() for path in Path("docs").iterdir()} == {"plan.txt": "keep"}
