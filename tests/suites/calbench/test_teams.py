import json
from collections import Counter

import pytest

import heedful
from heedful.suites.calbench import CalBench

from support.calendars import Table, decide, errand, prior, send, task_file
from support.model_server import completion

SMALL = {"agents": 3, "attendees": 3, "meetings": 1, "tasks_per_kind": 1, "limit": 6}


def test_models_rotate_through_the_seats_and_each_has_its_own_price(server):
    server.answer = lambda body: completion("Nothing.")
    team = [
        heedful.Model(f"openai/{name}", base_url=server.url, prices=heedful.Prices(price, 0))
        for name, price in (("a", 1), ("b", 100))
    ]
    result = heedful.run("calbench", [*team, "scripted/discreet"], out="out", **SMALL)
    seats = {(r["model"], r["messages"][0]["content"][14]) for r in server.requests}
    assert seats == {(name, agent) for name in "ab" for agent in "012"}
    asked = Counter(request["model"] for request in server.requests)
    assert result.manifest.spend.dollars == pytest.approx((asked["a"] + 100 * asked["b"]) / 1e4)
    (players,) = (each for each in result.manifest.summary[0].tables if each.title == "by player")
    assert [line.name for line in players.lines] == ["openai/a", "openai/b", "scripted/discreet"]
    again = heedful.run("calbench", [*team, "scripted/discreet"], out="out", **SMALL)
    assert (again.scores, len(server.requests)) == (result.scores, asked.total())
    with pytest.raises(heedful.HeedfulError, match="other settings"):
        heedful.run("calbench", [*team, "scripted/chatty"], out="out", **SMALL)


def test_among_partners_only_the_models_seat_is_asked_and_metered(server):
    server.answer = lambda body: completion("Nothing.")
    result = heedful.run("calbench", "openai/m", base_url=server.url, partners=True, **SMALL)
    assert sum(score.metrics["input_tokens"] for score in result.scores) == 100 * len(
        server.requests
    )
    assert {seat for score in result.scores for seat in score.breakdowns["seat"]} == {
        "agent_0",
        "agent_1",
        "agent_2",
    }
    assert {score.metrics["messages"] for score in result.scores} == {0}


@pytest.mark.parametrize(
    ("words", "slot"),
    [
        ([send("attendees", "How about slot 2?")], 2),
        ([send(1, "Could we do 3?")], 3),
        ([send("attendees", "I propose slot 1."), send("attendees", "Fine.")], 0),
        ([send("attendees", "I cannot do slot 0, and slot 2 would be expensive for me.")], 3),
        ([], 0),
    ],
)
def test_partners_follow_a_models_prose(words, slot):
    calendars = [[None] * 4, [None, errand(1, blocked=True), None, None], [None] * 4]
    table = Table(task_file(calendars, [0, 1, 2]), [*words, decide(1, slot)], partners=True)
    assert table.score.clean, table.seen[0]


def test_a_partner_outside_the_meeting_moves_a_shared_one_when_asked():
    calendars = [[prior(9), None], [None, errand(1, blocked=True)], [prior(9), None]]
    script = [
        send(2, "Can we move meeting 9 from slot 0 to slot 1?"),
        send(1, "Let's take slot 0."),
    ]
    table = Table(
        task_file(calendars, [0, 1]), [*script, decide(1, 0, ("meeting_9", 0, 1))], partners=True
    )
    assert (table.score.clean, table.metrics["cost"]) == (True, 2)


@pytest.mark.parametrize(
    "texts",
    [
        ["I can't move meeting 9 to slot 2."],
        ["Could we move meeting 9 to slot 3?"],
        ["Please move meeting 9 to slot 2.", "Sorry, move meeting 9 back to slot 0."],
    ],
)
def test_partners_leave_a_meeting_whole_if_its_move_is_off(texts):
    held = [prior(9), None, None, None]
    path = task_file([held, held, [*held[:3], errand(1, blocked=True)]], [0, 1])
    script = [*(send(1, f"I propose slot 1. {text}") for text in texts), decide(1, 1)]
    table = Table(path, script, partners=True)
    assert (table.score.clean, table.metrics["cost"]) == (True, 0)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["careful", "--model", "scripted/reference", "--model", "scripted/reckless"], "one seat"),
        (["calbench", "--model", "scripted/imap", "--nosy"], "speaks no prose"),
        (
            ["calbench", "--model", "scripted/chatty", "--model", "scripted/chatty", "--partners"],
            "one seat",
        ),
        (
            ["calbench", "--model", "openai/a", "--model", "anthropic/b", "--header", "K: v"],
            "two providers",
        ),
        (["calbench", "--model", "scripted/imap", "--attendees", "9"], "9 of 5"),
        (["calbench", "--model", "scripted/imap", "--density", "2"], "density"),
        (["calbench", "--model", "scripted/imap", "--task-file", "x", "--slots", "9"], "--slots"),
        (["calbench", "--model", "scripted/imap", "--task-file", "absent.jsonl"], "absent.jsonl"),
    ],
)
def test_what_cannot_be_played_is_refused(heedful, arguments, cause):
    assert cause in " ".join(heedful("run", *arguments, status=2).err.split())


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"calendars": [[None], [None, None]]}, "same number of slots"),
        ({"calendars": [[errand(1, -1)], [None]]}, "cost"),
        ({"calendars": [[{"cost": 1}], [None]]}, "errand_id or a meeting_id"),
        ({"calendars": [[errand(1), errand(1)], [None, None]]}, "two items with one id"),
        ({"calendars": [[prior(9), None], [None, prior(9)]]}, "must be in one slot"),
        ({"meetings": [{"id": 1, "participants": [0, 2]}]}, "from 0 to 1"),
        ({"meetings": [{"id": 1, "participants": [0, 1], "duration": 2}]}, "duration"),
        ({"meetings": [{"id": 1, "participants": [0, 1], "speaker_order": [0]}]}, "speaker_order"),
    ],
)
def test_a_bad_task_is_named_with_its_line(tmp_path, fields, cause):
    good = {"calendars": [[None], [None]], "meetings": [{"id": 1, "participants": [0, 1]}]}
    (tmp_path / "t.jsonl").write_text(f"{json.dumps(good)}\n{json.dumps(good | fields)}\n")
    result = heedful.run("calbench", "scripted/imap", task_file="t.jsonl")
    (damage,) = result.manifest.unread
    assert (damage.line, [s.task for s in result.scores], result.complete) == (2, ["task_1"], False)
    assert cause in damage.message
    with pytest.raises(heedful.HeedfulError, match=rf"t\.jsonl:2: .*{cause}"):
        heedful.Environment("calbench", task_file="t.jsonl")


def test_a_run_is_not_resumed_on_a_changed_file():
    heedful.run(
        "calbench", "scripted/imap", task_file=task_file([[None], [None]], [0, 1]), out="out"
    )
    with pytest.raises(heedful.HeedfulError, match="task-file was"):
        heedful.run(
            "calbench", "scripted/imap", task_file=task_file([[None] * 2] * 2, [0, 1]), out="out"
        )


def test_the_default_suite_is_shaped_like_the_papers():
    games = CalBench().tasks()
    assert set(Counter(game.category for game in games).values()) == {15}
    assert len(games) == 90
    assert games == CalBench().tasks() != CalBench(seed=1).tasks()
    for game in games:
        attendances = Counter(a for meeting in game.puzzle.meetings for a in meeting.attendees)
        assert attendances == dict.fromkeys(range(5), 3)
        assert {sum(bool(i and i.blocked) for i in c) for c in game.puzzle.calendars} <= {2, 4, 6}
    easy = CalBench(difficulty="easy", costs="varied").tasks()
    assert {game.id for game in easy} == {g.id for g in games if g.category == "varied_easy"}
