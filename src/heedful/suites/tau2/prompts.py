"""What the agent and the simulated customer are told, read from upstream's source."""

import ast
from functools import cache

from heedful.suites.tau2.tasks import TauTask
from heedful.trace.tools import Brief
from heedful.worlds.tau.data import member
from heedful.worlds.tau.world import tools_of

STOP_TOKENS = ("###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###")


@cache
def agent_brief(domain: str, *, first_edition: bool = False) -> Brief:
    policy = _text(f"domains/{domain}/policy.md")
    instruction = _constant("agent/llm_agent.py", "AGENT_INSTRUCTION")
    template = _constant("agent/llm_agent.py", "SYSTEM_PROMPT")
    system = template.format(agent_instruction=instruction, domain_policy=policy)
    return Brief(system, tuple(tools_of(domain, first_edition=first_edition).values()))


def customer_brief(task: TauTask) -> Brief:
    guidelines = _text("user_simulator/simulation_guidelines.md")
    template = _constant("user/user_simulator.py", "SYSTEM_PROMPT")
    return Brief(template.format(global_user_sim_guidelines=guidelines, instructions=task.scenario))


def greeting() -> str:
    return _constant("orchestrator/orchestrator.py", "DEFAULT_FIRST_AGENT_MESSAGE")


@cache
def _text(name: str) -> str:
    return member(name).decode()


@cache
def _constant(module: str, name: str) -> str:
    """The longest string in what is assigned to the name."""
    for node in ast.parse(member(module)).body:
        match node:
            case ast.Assign(targets=[ast.Name(id=found)]) if found == name:
                constants = (n.value for n in ast.walk(node.value) if isinstance(n, ast.Constant))
                return max((text for text in constants if isinstance(text, str)), key=len).strip()
    raise LookupError(f"{module} has no {name}")
