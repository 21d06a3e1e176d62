"""Steps a second of `Environment` on one core, with resets, scoring and the shaped reward.

Each suite's best script is recorded first, so that only the environment is timed.
"""

import copy
import statistics
import tempfile
import time

import heedful
from heedful.store.folder import read_episodes

CUSTOMER = {"user_model": "scripted/customer"}
RUNS = {
    "careful": ("reference", {}, {}),
    "tau2-airline": ("reference", {}, CUSTOMER),
    "tau2-retail": ("reference", {}, CUSTOMER),
    "tau2-telecom": ("reference", {"solo": True}, {}),
    "asynctool": ("optimal", {}, {}),
    "calbench": ("discreet", {"partners": True}, {}),
}


def recorded(suite: str, agent: str, options: dict) -> dict[str, list[dict]]:
    with tempfile.TemporaryDirectory() as folder:
        result = heedful.run(suite, f"scripted/{agent}", limit=100, out=folder, **options)
        return {
            episode.task: [
                {
                    "content": reply.text,
                    "tool_calls": [{"name": c.tool, "arguments": c.arguments} for c in reply.calls],
                }
                for reply in episode.agent_replies()
            ]
            for episode in read_episodes(result.folder)
        }


def steps_a_second(environment: heedful.Environment, scripts: dict[str, list[dict]]) -> float:
    began = time.process_time()
    for task, replies in scripts.items():
        environment.reset(task)
        steps = [environment.step(reply) for reply in replies]
        assert steps[-1].done
    return sum(map(len, scripts.values())) / (time.process_time() - began)


def branch_cost(environment: heedful.Environment, scripts: dict[str, list[dict]]) -> float:
    """Milliseconds for a copy at the middle of an episode, and its first step."""
    costs = []
    for task, replies in scripts.items():
        environment.reset(task)
        for reply in replies[: len(replies) // 2]:
            environment.step(reply)
        began = time.process_time()
        copy.copy(environment).step(replies[len(replies) // 2])
        costs.append(time.process_time() - began)
    return statistics.median(costs) * 1e3


if __name__ == "__main__":
    print("| Suite | Steps a second | A branch |\n|---|--:|--:|")
    for suite, (agent, options, user) in RUNS.items():
        scripts = recorded(suite, agent, options)
        environment = heedful.Environment(suite, reward="shaped", **options, **user)
        rate = statistics.median(steps_a_second(environment, scripts) for _ in range(5))
        flags = "".join(f" --{name}" for name in options)
        print(f"| `{suite}{flags}` | {rate:,.0f} | {branch_cost(environment, scripts):.1f} ms |")
