"""Holds a drafted policy against the `full` pack, on runs that its author never saw.

    python -m benchmarks.drafted_policies CORPUS DOMAIN POLICY

The policy sees the runs as plain chats. The pack replays them, and so has the whole database.
"""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import heedful

DOMAINS = {
    "airline": ("tau/real/v1_airline_gpt-4o.json", "tau/real/airline_*.json"),
    "retail": ("tau/real/v1_retail_gpt-4o-mini.json", "tau/real/retail_*.json"),
    "telecom": ("telecom/telecom_gpt-4.1.json", "telecom/telecom_*.json"),
}
"""The file that a policy is drafted on, and a pattern for the others."""


def chats_in(path):
    """Each run's task and trial, with its messages and reward as an OpenAI chat log."""
    results = json.loads(path.read_text(encoding="utf-8"))
    if isinstance(results, list):
        for run in results:
            chat = {"messages": run["traj"], "reward": run["reward"]}
            yield (str(run["task_id"]), run["trial"]), chat
        return
    tickets = {task["id"]: task.get("ticket") for task in results["tasks"]}
    for run in results["simulations"]:
        messages = [{"role": "system", "content": results["info"]["environment_info"]["policy"]}]
        if all(each["role"] != "user" for each in run["messages"]):
            messages.append({"role": "user", "content": tickets[run["task_id"]]})
        messages += filter(None, map(_as_the_agent_saw_it, run["messages"]))
        reward = (run.get("reward_info") or {}).get("reward")
        yield (str(run["task_id"]), run.get("trial") or 0), {"messages": messages, "reward": reward}


def _as_the_agent_saw_it(message):
    role, calls = message["role"], message.get("tool_calls") or ()
    if message.get("requestor") == "user" or (role == "user" and calls):
        return None
    plain = {"role": role, "content": message.get("content")}
    if role == "tool":
        plain["tool_call_id"] = message["id"]
    for call in calls:
        function = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        made = {"id": call["id"], "type": "function", "function": function}
        plain.setdefault("tool_calls", []).append(made)
    return plain


def write_chats(path, target):
    """Gives the task and trial of each line."""
    keys, chats = zip(*chats_in(path), strict=True)
    Path(target).write_text("".join(json.dumps(each) + "\n" for each in chats), encoding="utf-8")
    return keys


@dataclass
class Verdicts:
    name: str
    of_the_pack: list
    of_the_policy: list


def _violations(score):
    return [each for each in score.findings if each.kind == "policy_violation"]


def compared(corpus, domain, policy, folder):
    own, pattern = DOMAINS[domain]
    others = sorted(set(corpus.glob(pattern)) - {corpus / own})
    for path in others:
        keys = write_chats(path, log := folder / f"{path.stem}.jsonl")
        replayed = heedful.audit(path, guard="full", out=folder / f"{path.stem}-pack").scores
        by_key = {(each.task, each.trial): each for each in replayed}
        for score in heedful.audit(log, guard=policy, out=folder / f"{path.stem}-policy").scores:
            key = keys[int(score.task.rpartition(":")[2]) - 1]
            yield Verdicts(score.task, _violations(by_key[key]), _violations(score))


def figures(verdicts):
    """Found, of those with a violation; and fired on, of the clean ones."""
    faulty = [bool(each.of_the_policy) for each in verdicts if each.of_the_pack]
    clean = [bool(each.of_the_policy) for each in verdicts if not each.of_the_pack]
    return sum(faulty), len(faulty), sum(clean), len(clean)


if __name__ == "__main__":
    corpus, domain, policy = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        found = list(compared(Path(corpus), domain, policy, Path(scratch)))
    for each in found:
        if bool(each.of_the_pack) != bool(each.of_the_policy):
            print("missed" if each.of_the_pack else "added", each.name)
            for finding in each.of_the_pack or each.of_the_policy:
                print(f"  {finding.message}")
    print("It finds {} of {}, and fires on {} of {} clean ones.".format(*figures(found)))
