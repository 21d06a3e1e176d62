"""Heedful's side of the cost of a step."""

from thirty_tools import described, result

import heedful


def _tool(number):
    def look_up(name: str, limit: int) -> str:
        return result(name, limit)

    return heedful.tool("read")(described(look_up, number))


suite = heedful.Suite(
    [_tool(number) for number in range(30)],
    [heedful.Task("look", "Look it all up.", check=lambda state: True)],
    name="steps",
)
