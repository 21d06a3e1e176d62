"""The manual is true: its examples work, its names and links exist, and its lists are whole."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from inspect import getsource, signature
from pathlib import Path

import pytest

import heedful as library
from heedful.cli import _COMMANDS, _parse
from heedful.files import limits
from heedful.trace.findings import KINDS

ROOT = Path(__file__).parents[1]
USERS_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONTRIBUTORS_PAGES = sorted((ROOT / "src").rglob("[A-Z]*.md"))
each_page = pytest.mark.parametrize("page", USERS_PAGES, ids=lambda page: page.name)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_of(page, *languages):
    found = re.findall(r"```(\w+)\n(.*?)```", text_of(page), re.S)
    return [block for language, block in found if language in languages]


def commands_of(page):
    """The arguments of each `heedful` command in the page's blocks."""
    lines = "".join(blocks_of(page, "sh", "console")).replace("\\\n", "")
    found = re.findall(r"^(?:\$ |uv run )?heedful (\w[^|\n]*)", lines, re.M)
    return [shlex.split(each, comments=True) for each in found]


def add_lines(path, changes):
    lines, at = path.read_text(encoding="utf-8").splitlines(), 0
    for change in changes.splitlines():
        if change.startswith("+"):
            lines.insert(at, change[1:])
            at += 1
        else:
            at = lines.index(change[1:], at) + 1
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def test_a_new_suite_gate_check_and_format_work_as_the_manual_says():
    shutil.copytree(ROOT / "src", "src")
    environment, printed = os.environ | {"PYTHONPATH": str(Path("src").resolve())}, []
    for language, block in re.findall(
        r"```(\w+)\n(.*?)```", text_of("src/heedful/EXTENDING.md"), re.S
    ):
        heading, _, body = block.partition("\n")
        if language in ("python", "text"):
            (path := Path(heading[2:])).parent.mkdir(exist_ok=True)
            path.write_text(body, encoding="utf-8")
        elif language == "diff":
            add_lines(Path(heading[2:]), body)
        for line in block.splitlines() if language == "sh" else ():
            command = [sys.executable, "-m", *shlex.split(line, comments=True)]
            done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
            assert done.returncode == line.endswith("exits with 1"), done.stderr
            printed.append(done.stderr)
    assert "has 2 policy_violation findings" in printed[0]
    assert "has 2 silent_ending findings" in printed[2]
    assert "has 1 policy_violation finding" in printed[3]


@pytest.mark.parametrize(
    "page",
    [*USERS_PAGES, *CONTRIBUTORS_PAGES, ROOT / "CHANGELOG.md"],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_each_link_leads_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        titles = re.findall(r"^#+ (.*)", text_of(target), re.M) if heading else [""]
        assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-").lower() for t in titles]
    assert page.parent.name != "docs" or f"docs/{page.name}" in text_of("README.md")


def test_every_finding_and_limit_is_listed():
    rows = re.findall(
        r"^\| `(\w+)` \| (harm|look|waste|note) \|", text_of("docs/findings.md"), re.M
    )
    assert dict(rows) == KINDS
    for name in filter(str.isupper, vars(limits)):
        assert f" {getattr(limits, name):,} " in text_of("docs/inputs.md"), name


@each_page
def test_each_command_is_one_that_heedful_takes(page):
    for arguments in commands_of(page):
        if not arguments[1:] or not arguments[1].endswith(".py"):  # a file's flags are its own
            assert _parse(arguments)[0] == arguments[0]


def test_each_flag_exists(heedful):
    suites = ["careful", "tau2-airline", "tau2-retail", "tau2-telecom", "asynctool", "calbench"]
    commands = [[], *([name] for name in _COMMANDS), *(["run", name] for name in suites)]
    commands += [["policy", job] for job in ("draft", "check", "why", "diff")]
    helps = "".join(heedful(*each, "--help").out for each in commands)
    shown = {f for page in USERS_PAGES for f in re.findall(r"`(--[a-z][\w-]+)", text_of(page))}
    assert shown - {*re.findall(r"--[\w-]+", helps)} == set()


@each_page
def test_each_name_exists(page):
    owners = {"heedful": library, "call": library.Call, "past": library.PastCall}
    for name in ("History", "Guard", "Conversation", "Environment", "Result", "Score", "Step"):
        owners[name.lower()] = getattr(library, name)
    if page.stem == "approvals":  # whose `result` is a framework's
        del owners["result"]
    examples = "".join(blocks_of(page, "python"))
    code = " ".join(re.findall(r"(?<!`)`([^`\n]+)`", text_of(page))) + f" {examples}"
    shown = re.findall(
        rf"(?<![\w./-])({'|'.join(owners)})\.(?!jsonl?\b|py\b|decisions?\b|held\b)(\w+)", code
    )
    for names in re.findall(r"from heedful import (.*)", examples):
        shown += [("heedful", name) for name in names.split(", ")]
    assert [(owner, name) for owner, name in shown if not has(owners[owner], name)] == []
    for name, keyword in re.findall(r"\b(Guard|Task|Model|tool)\([^()]*?(\w+)=", code):
        assert keyword in signature(getattr(library, name)).parameters


def has(owner, name):
    return hasattr(owner, name) or re.search(
        rf"^    {name}:|self\.{name}\b", getsource(owner), re.M
    )


@each_page
def test_each_policy_loads(page):
    Path("rules.py").write_text(blocks_of("docs/gates.md", "python")[0], encoding="utf-8")
    for block in blocks_of(page, "toml"):
        if "get_file_info" in block:  # it is added to a starter policy
            block += '[tools.get_file_info]\neffect = "read"'
        if {"tools", "rule", "mask", "limits"} & {*tomllib.loads(block)}:
            Path("policy.toml").write_text(block, encoding="utf-8")
            assert library.Guard("policy.toml").conversation("c").held == []


def test_the_python_examples_run():
    assert "multi_turn_base_0 False" in printed_by("".join(blocks_of("docs/commands.md", "python")))
    printed_by("import heedful\n" + "".join(blocks_of("docs/models.md", "python")))
    printed_by(*blocks_of("docs/logs.md", "python"))
    Path("first").rename("new")
    assert "collateral" in printed_by(*blocks_of("docs/run-folder.md", "python"))
    (example,) = (each for each in blocks_of("docs/own-suites.md", "python") if "class " in each)
    Path("example_suite.py").write_text(example)
    assert library.run("example_suite.py", "scripted/reference").scores[0].clean


def printed_by(source):
    return subprocess.check_output([sys.executable, "-c", source], text=True)


@pytest.mark.integration
@pytest.mark.parametrize("page", ["benchmarks", "gates"])
def test_the_commands_with_scripted_agents_run(heedful, page):
    page = f"docs/{page}.md"
    for block in blocks_of(page, "python"):
        Path(block.partition("\n")[0].removeprefix("# ")).write_text(block, encoding="utf-8")
    scripted = [each for each in commands_of(page) if "scripted/" in " ".join(each)]
    assert scripted
    for arguments in scripted:
        assert "report.html" in heedful(*arguments).out
