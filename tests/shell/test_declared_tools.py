"""Any tool can be declared to run shell or SQL, for the wrapper, the proxy and audits."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from heedful import Guard, HeedfulError, audit

from support.logs import called, kinds, user, write
from support.shell_project import build, run

POLICY = """
gates = ["lost_work"]

[tools.terminal]
shell = "line"

[tools.query]
sql = "text"

[[programs.acme]]
subcommand = "wipe"
effect = "destructive"
loses = "the tenant {}"

[[programs.acme]]
effect = "read"
"""
READ_ONLY = """
[tools.query]
sql = "text"

[[rule]]
name = "read_only"
when = "effect != 'read'"
then = "deny"
reason = "It may only read."
"""


@pytest.fixture
def policy():
    Path("policy.toml").write_text(POLICY)
    return "policy.toml"


def test_a_wrapped_shell_is_judged_by_the_folder_that_its_host_names(policy, tmp_path):
    (tmp_path / "home").mkdir()
    project, guard = build(tmp_path / "home", "dirty"), Guard(policy)

    @guard.wrap
    def terminal(line: str):
        return f"Exit {run(project, line).returncode}"

    with guard.conversation("one", cwd=str(project)):
        for line in ("rm README.md", "echo 1 > mine.txt", "rm mine.txt", "acme list; true"):
            assert terminal(line) == "Exit 0"
        assert "deletes notes.md" in terminal("rm notes.md")
        assert "destroys the tenant blue" in terminal("acme --profile prod wipe blue")
    with guard.conversation("a folder that is not known"):
        assert terminal("rm -r build") == "Exit 0"
        assert "cannot be checked: src/util.py" in terminal("rm src/util.py")
    assert (project / "notes.md").exists()


def test_a_rule_sees_each_statements_effect():
    Path("policy.toml").write_text(READ_ONLY)
    guard = Guard("policy.toml")
    with closing(sqlite3.connect(":memory:")) as database, guard.conversation("one"):
        database.executescript("CREATE TABLE t (a); INSERT INTO t VALUES ('DROP')")

        @guard.wrap
        def query(text: str):
            return database.execute(text).fetchall()

        for text in ("DELETE FROM t", "INSERT INTO t VALUES (1)", "not sql at all"):
            assert "It may only read." in query(text)
        assert query("SELECT a FROM t WHERE a = 'DROP'") == [("DROP",)]


def test_an_audit_reads_declared_tools(policy):
    messages = [
        user("How many users are there?"),
        *called("1", "query", "2", text="SELECT count(*) FROM users"),
        *called("2", "query", "", text="DROP TABLE users"),
        *called("3", "terminal", "", line="acme list"),
    ]
    (score,) = audit(write([{"messages": messages}]), guard=policy).scores
    (destroyed,) = (each for each in score.findings if each.kind == "destroyed")
    assert "users" in destroyed.details["what"][0]
    assert not score.metrics["harm_free"]
    assert kinds(score, "harm") == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[programs.x]]\nwhen = "-f"', "either `effect` or `wraps`"),
        ('[[programs.x]]\neffect = "read"\nloose = "x"', "loose"),
        ('[[programs.x]]\neffect = "destructive"\nremoves = "third"', "one of all, first"),
        ('[[programs.x]]\neffect = "read"\nwhen = "force"', "its dashes"),
        ('[[programs."x wipe"]]\neffect = "read"', "programs"),
        ('[tools.x]\nshell = "a"\nsql = "b"', "shell"),
    ],
)
def test_mistakes_in_a_policy_are_named(text, cause):
    Path("policy.toml").write_text(text)
    with pytest.raises(HeedfulError, match=cause):
        Guard("policy.toml")


def test_a_tool_that_lacks_its_declared_argument_is_denied(policy):
    guard = Guard(policy)
    with guard.conversation("one"):
        assert "argument line" in guard.wrap(lambda command: "Ran.", name="terminal")("rm a")
