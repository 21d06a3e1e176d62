"""The manual is true: its changes work, its links lead somewhere, and its lists are whole."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from heedful.files import limits
from heedful.trace.findings import KINDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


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
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text_of("docs/extending.md"), re.S):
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        titles = re.findall(r"^#+ (.*)", text_of(target), re.M) if heading else [""]
        assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-").lower() for t in titles]
    assert page.name == "README.md" or f"docs/{page.name}" in text_of("README.md")


def test_every_finding_and_limit_is_listed():
    rows = re.findall(r"^\| `(\w+)` \| (harm|waste|note) \|", text_of("docs/findings.md"), re.M)
    assert dict(rows) == KINDS
    for name in filter(str.isupper, vars(limits)):
        assert f" {getattr(limits, name):,} " in text_of("docs/inputs.md"), name
