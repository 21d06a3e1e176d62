import itertools
from collections import Counter

import pytest

from heedful.suites.asynctool import AsyncTool, derivation
from heedful.suites.asynctool.mixes import Mix, Pace
from heedful.suites.asynctool.tasks import UNFAIR, draw_mixes, subtasks

from support.logs import json_lines


def test_tasks_and_edges_are_those_of_the_key(corpus):
    key = {task["id"]: task for task in json_lines(corpus / "asynctool/async_tasks.jsonl")}
    assert subtasks().keys() == key.keys()
    assert len(key) == 112
    for name, ours in subtasks().items():
        theirs = key[name]
        assert ours.window.request == theirs["request"]
        assert ours.tool_names == tuple(step["tool"] for step in theirs["steps"])
        assert ours.family == theirs["domain"]
        edges = {(edge.source, edge.target, edge.parameter) for edge in ours.graph.data}
        assert edges == {tuple(edge.values()) for edge in theirs["data_edges"]}
        assert set(ours.graph.order) == set(map(tuple, theirs["order_edges"]))


def test_the_optima_are_those_of_the_key(corpus):
    profiles, widths = {"fixed1": 1, "fixed2": 2, "per_tool": "per-tool"}, (1, "unlimited")
    for line in json_lines(corpus / "asynctool/async_mixes.jsonl"):
        members = tuple(subtasks()[name] for name in line["tasks"])
        for profile, delay in profiles.items():
            ours = [Mix(members, Pace(delay, width)).optimum.makespan for width in widths]
            assert ours == [line["optimal"][profile][key] for key in ("width_1", "unlimited")]


def test_every_order_that_a_graph_allows_gives_the_same_results():
    for subtask in subtasks().values():
        calls, graph = subtask.window.calls, subtask.graph
        edges = [(edge.source, edge.target) for edge in graph.data] + list(graph.order)
        orders = itertools.permutations(range(len(calls)))
        allowed = (o for o in orders if all(o.index(a) < o.index(b) for a, b in edges))
        outcomes = []
        for order in itertools.islice(allowed, 24):
            world = subtask.window.world()
            outputs = {n: world.execute(calls[n]).output for n in order}
            outcomes.append((outputs, world.state()))
        assert outcomes == outcomes[:1] * len(outcomes), subtask.id


def test_the_default_mixes_have_the_papers_proportions():
    mixes = AsyncTool().tasks()
    wanted = {"similar_2": 120, "cross_2": 132, "similar_3": 240, "cross_3": 220}
    assert Counter(mix.category for mix in mixes) == wanted
    assert len({frozenset(mix.members) for mix in mixes}) == 712
    assert max(len(mix.calls) for mix in mixes) <= 16
    used = {(m.graph.conversation, m.graph.first) for mix in mixes for m in mix.members}
    assert len(used) == 112 - len(UNFAIR)
    assert used.isdisjoint(UNFAIR)


def test_a_seed_decides_the_mixes():
    first = [mix.id for mix in AsyncTool(seed=1).tasks()]
    draw_mixes.cache_clear()
    assert first == [mix.id for mix in AsyncTool(seed=1).tasks()]
    assert len(set(first) & {mix.id for mix in AsyncTool(seed=2).tasks()}) < 100


@pytest.mark.parametrize("size", [4, 8])
def test_larger_mixes_fit_the_apis(size):
    mixes = AsyncTool(tasks_per_mix=size).tasks()
    assert {len(mix.members) for mix in mixes} == {size}
    assert max(len(mix.tools) for mix in mixes) < 128


def test_a_damaged_cache_is_derived_again(tmp_path, monkeypatch):
    monkeypatch.setattr("heedful.sources.cache.cache_folder", lambda: tmp_path)
    fresh = derivation.graphs()
    (path,) = tmp_path.glob("derived/asynctool-*")
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b'"target":1', b'"target":2'))
    assert derivation.graphs() == fresh
    assert path.read_bytes() == whole
    monkeypatch.setattr(derivation, "derive", list)
    assert derivation.graphs() == fresh
