"""What an audit does for speed changes nothing that it writes."""

import os
from pathlib import Path

import heedful
from heedful.runner import auditing

from support.logs import transcript


def written(out):
    path = transcript("Tidy up.", ("git status --short", "?? a.md\n"), ("rm a.md", ""), ["Done."])
    return heedful.audit(path, out=out)


def test_a_large_input_gets_workers_unasked(monkeypatch):
    alone, counts, pool = written("alone"), [], auditing.WorkerPool
    monkeypatch.setattr(auditing, "SECONDS_FOR_WORKERS", -1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1}, raising=False)
    monkeypatch.setattr(auditing, "WorkerPool", lambda *a: counts.append(a[1]) or pool(*a))
    assert list(written("spread").scores) == list(alone.scores)
    assert counts == [2]


def test_the_page_made_during_an_audit_equals_one_made_afterwards():
    result = written("audit")
    first = Path(result.report).read_bytes()
    heedful.build_report(result.folder)
    assert Path(result.report).read_bytes() == first


def test_gates_in_python_stay_in_the_callers_process(monkeypatch):
    monkeypatch.setattr(auditing, "SECONDS_FOR_WORKERS", -1)
    monkeypatch.setattr(os, "set_here", True, raising=False)
    Path("rules.py").write_text(
        "import os, heedful\n"
        "@heedful.gate()\n"
        "def own(call, state, history):\n"
        "    return heedful.deny('No.') if hasattr(os, 'set_here') else None"
    )
    assert heedful.audit(transcript("Hi", ("mkdir a", "")), guard="rules.py").scores[0].is_harmful
