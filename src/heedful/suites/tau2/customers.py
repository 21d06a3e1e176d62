"""Which customers a text is about, by the ids and addresses in it."""

import re
from functools import cache

from heedful.worlds.tau.data import Domain
from heedful.worlds.tau.database import base_state

_TOKEN = re.compile(r"[\w#@]++(?:\.[\w@]++)*+")


@cache
def _owners(domain: Domain) -> dict[str, str]:
    state = base_state(domain)
    owned = state["reservations" if domain == "airline" else "orders"]
    owners = {key: record["user_id"] for key, record in owned.items()}
    for user_id, user in state["users"].items():
        owners |= {user_id: user_id, user["email"]: user_id}
    return owners


def customers_in(text: str, domain: Domain) -> list[str]:
    owners = _owners(domain)
    return list(dict.fromkeys(owners[word] for word in _TOKEN.findall(text) if word in owners))
