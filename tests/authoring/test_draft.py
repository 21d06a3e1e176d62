import json
from pathlib import Path

from support.logs import called, user, write
from support.model_server import completion
from support.orders import POLICY, WRITTEN, shop


def drafted(heedful, server, replies, *flags, status=0):
    sent, left = [], list(replies)

    def answer(body):
        sent.append(body["messages"])
        return completion(left.pop(0))

    server.answer = answer
    Path("refunds.md").write_text(WRITTEN)
    model = ("--model", "openai/m", "--base-url", server.url, "--out", "new.toml")
    return heedful("policy", "draft", "refunds.md", shop(), *model, *flags, status=status), sent


def test_the_model_mends_what_the_check_finds(heedful, server):
    wrong = POLICY.replace("has(args.amount)", "has(args.ammount)")
    printed, sent = drafted(heedful, server, [f"```toml\n{wrong}```", POLICY, "DONE"])
    assert printed.err.startswith("Sending ")
    assert server.url in printed.err
    assert "args has no field ammount. Did you mean amount?" in sent[1][-1]["content"]
    assert "Fired in a conversation that is scored as good: log.jsonl:3#2" in sent[2][-1]["content"]
    for private in ("ana.k@", "bo@example", "aB3dE9aB3dE9"):
        assert private not in json.dumps(sent)
    draft = Path("new.toml").read_text()
    assert "# Fires on 1 of 4 calls, in 1 conversation. REVIEW" in draft
    assert "# No rule quotes these sentences:\n# - Gift items cannot be refunded." in draft
    assert "1 of 1 test passed" in heedful("policy", "check", "new.toml").out


def test_a_draft_can_name_no_code(heedful, server):
    Path("evil.py").write_text("open('ran', 'w')")
    reply = f'gates = ["{Path("evil.py").absolute()}"]\n{POLICY}'
    printed, _ = drafted(heedful, server, [reply] * 2, "--rounds", "2", status=2)
    assert "The model wrote no policy" in printed.err
    assert all(line.startswith("#") for line in Path("new.toml").read_text().splitlines())
    assert not Path("ran").exists()


def test_the_budget_ends_it_and_a_worse_round_loses_nothing(heedful, server):
    replies = [POLICY, POLICY.replace("sum(", "total("), POLICY]
    printed, sent = drafted(heedful, server, replies, "--max-tokens-total", "200")
    assert len(sent) == 2
    assert "--max-tokens-total 200" in printed.err
    assert "sum(" in Path("new.toml").read_text()


def test_a_fault_that_is_left_fails_the_command(heedful, server):
    printed, _ = drafted(heedful, server, [POLICY.replace(".price", ".cost"), "DONE"], status=1)
    assert "item has no field cost" in printed.out


def test_without_a_model_the_same_brief_is_printed(heedful, server):
    _, sent = drafted(heedful, server, [POLICY, "DONE"])
    brief, _, task = heedful("policy", "draft", "log.jsonl").out.partition("# Your answer")
    assert brief.partition("# Some conv")[0] in sent[0][0]["content"]
    assert "Gift items cannot be refunded." in brief
    assert "heedful policy check policy.toml log.jsonl --text system --details" in task


def test_the_example_in_the_brief_passes_its_own_test(heedful):
    brief = heedful("policy", "draft", shop()).out
    Path("example.toml").write_text(brief.split("```toml")[1].partition("```")[0])
    assert "1 of 1 test passed" in heedful("policy", "check", "example.toml").out


def test_no_file_is_overwritten(heedful):
    assert "exists" in heedful("policy", "draft", shop(), "--model", "openai/m", status=2).err


def test_no_part_of_an_address_is_in_the_brief(heedful):
    text = "x" * 30 + " please reply to jane.doe@example.com soon"
    messages = [user("Hi."), *called("1", "add_remark", "ok", remark=text)]
    write([{"messages": messages, "metadata": {"owner": "alice@example.com"}}])
    Path("rules.md").write_text("Be kind.")
    brief = heedful("policy", "draft", "rules.md", "log.jsonl").out
    assert ("add_remark" in brief, "jane.doe" in brief, "alice@" in brief) == (True, False, False)
