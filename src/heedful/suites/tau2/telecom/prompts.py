"""The policy in each of its forms, and what the agent is told around it."""

from functools import cache

from heedful.suites.tau2.prompts import AGENT_SOURCE, agent_prompt, constant, text_of
from heedful.suites.tau2.telecom.tasks import DOMAIN, PolicyText, TelecomTask
from heedful.trace.tools import Brief
from heedful.worlds.tau.telecom import DONE, agent_tools, solo_tools


def agent_brief(task: TelecomTask) -> Brief:
    return _brief(task.policy, task.ticket if task.is_solo else None)


@cache
def _brief(policy: PolicyText, ticket: str | None) -> Brief:
    if ticket is None:
        return Brief(
            agent_prompt(policy_text(policy, is_solo=False)), tuple(agent_tools().values())
        )
    instruction = constant(AGENT_SOURCE, "AGENT_SOLO_INSTRUCTION").format(stop_function_name=DONE)
    system = constant(AGENT_SOURCE, "SYSTEM_PROMPT_SOLO").format(
        agent_instruction=instruction,
        domain_policy=policy_text(policy, is_solo=True),
        ticket=ticket,
    )
    return Brief(system, tuple(solo_tools().values()))


def policy_text(policy: PolicyText, *, is_solo: bool) -> str:
    form = "_solo" if is_solo else ""
    support = "manual" if policy == "manual" else f"workflow{form}"
    files = {"main_policy": f"main_policy{form}", "tech_support_policy": f"tech_support_{support}"}
    return "\n".join(
        f"<{tag}>\n{text_of(f'domains/{DOMAIN}/{name}.md')}\n</{tag}>"
        for tag, name in files.items()
    )
