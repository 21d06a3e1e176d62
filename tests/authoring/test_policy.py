"""A starter policy from logs."""

import re
import tomllib
from pathlib import Path

import heedful as api

from support.logs import called, gpt_4o_log, user, write


def test_on_a_real_log_the_effects_are_sound_and_each_limit_stops_what_it_says(heedful, corpus):
    log = gpt_4o_log(corpus)
    heedful("effects", log, "--out", "policy.toml")
    text = Path("policy.toml").read_text()
    effects = {name: each["effect"] for name, each in tomllib.loads(text)["tools"].items()}
    reads = [n for n in effects if n.startswith(("get", "search", "list", "think", "calculate"))]
    assert [name for name, kind in effects.items() if kind == "read"] == reads
    assert (len(effects), effects["cancel_reservation"]) == (14, "destructive")
    stated = re.findall(
        r'stopped (\d+) .*\n(?:# \[\[rule\]\]\n# name = |# gates = \[)"(.*?)"', text
    )
    Path("all.toml").write_text(re.sub(r"(?m)^# (?=\[\[|\w+ = )", "", text))
    (row,) = api.audit(log, guard="all.toml").manifest.summary
    assert len(stated) + 1 == len(row.tables[1].lines) > 5
    assert "unknown_tools" not in row.gates
    assert {name: row.gates[name].fires if name in row.gates else 0 for _, name in stated} == {
        name: int(number) for number, name in stated
    }


def test_text_from_a_log_stays_in_its_comment_and_no_file_is_overwritten(heedful):
    name = 'get"]\n[[rule]]'
    tools = [
        {"name": name, "description": 'Gets it.\ngates = ["evil.py"]'},
        {"name": "z", "description": "?"},
    ]
    log = write([{"tools": tools, "messages": [user("Hi."), *called("1", name, "ok")]}])
    assert (
        "Declare the effect of 1 tool yourself: z."
        in heedful("effects", log, "--out", "p.toml").out
    )
    policy = tomllib.loads(Path("p.toml").read_text())
    assert (list(policy), len(policy["tools"])) == (["unknown_tools", "tools"], 1)
    assert "is left as it is" in heedful("effects", log, "--out", "p.toml", status=2).err


def test_a_limit_is_proposed_for_an_amount_and_not_for_an_id(heedful):
    calls = (called("1", "pay", "ok", feed_id=n, total_price=n) for n in range(9))
    printed = heedful("effects", write({"messages": [user("Pay."), *each]} for each in calls)).out
    assert ("args.total_price" in printed, "args.feed_id" in printed) == (True, False)
