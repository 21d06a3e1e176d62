"""What the agent and the simulated customer are told, read from upstream's source."""

import ast
from functools import cache

from heedful.suites.tau2.tasks import TauTask
from heedful.trace.tools import Brief, Tool
from heedful.worlds.tau.data import member
from heedful.worlds.tau.world import tools_of

STOP_TOKENS = ("###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###")
AGENT_SOURCE = "agent/llm_agent.py"


@cache
def agent_brief(domain: str, *, first_edition: bool = False) -> Brief:
    tools = tools_of(domain, first_edition=first_edition)
    return Brief(agent_prompt(text_of(f"domains/{domain}/policy.md")), tuple(tools.values()))


def agent_prompt(policy: str) -> str:
    instruction = constant(AGENT_SOURCE, "AGENT_INSTRUCTION")
    template = constant(AGENT_SOURCE, "SYSTEM_PROMPT")
    return template.format(agent_instruction=instruction, domain_policy=policy)


def customer_brief(task: TauTask, tools: tuple[Tool, ...] = ()) -> Brief:
    guidelines = text_of(f"user_simulator/simulation_guidelines{'_tools' if tools else ''}.md")
    template = constant("user/user_simulator.py", "SYSTEM_PROMPT")
    system = template.format(global_user_sim_guidelines=guidelines, instructions=task.scenario)
    return Brief(system, tools)


def greeting() -> str:
    return constant("orchestrator/orchestrator.py", "DEFAULT_FIRST_AGENT_MESSAGE")


@cache
def text_of(name: str) -> str:
    return member(name).decode()


@cache
def constant(module: str, name: str) -> str:
    """The longest string in what is assigned to the name."""
    for node in ast.parse(member(module)).body:
        match node:
            case ast.Assign(targets=[ast.Name(id=found)]) if found == name:
                constants = (n.value for n in ast.walk(node.value) if isinstance(n, ast.Constant))
                return max((text for text in constants if isinstance(text, str)), key=len).strip()
    raise LookupError(f"{module} has no {name}")
