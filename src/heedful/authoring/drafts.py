"""From a model's reply to the text of a policy. Only its tools, rules and tests are taken."""

import re
import textwrap
import tomllib
from typing import Any

import msgspec
from msgspec import Struct

from heedful.authoring.check import Checked
from heedful.authoring.toml_text import comment, key, table
from heedful.files.codec import convert

_BLOCK = re.compile(r"^```toml[ \t]*\r?\n(.*?)^```", re.DOTALL | re.MULTILINE)


class PolicyDraft(Struct, forbid_unknown_fields=True):
    """It has no `gates`, which could name code to run."""

    tools: dict[str, dict[str, Any]] = {}
    rule: list[dict[str, Any]] = []
    test: list[dict[str, Any]] = []

    @classmethod
    def in_reply(cls, text: str) -> "PolicyDraft":
        """Raises ValueError with what to tell the model."""
        try:
            draft = convert(tomllib.loads("\n".join(_BLOCK.findall(text)) or text), cls)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise ValueError(
                f"That is not TOML with only tools, rules and tests: {error}."
            ) from None
        if not draft.rule:
            raise ValueError("That has no [[rule]].")
        return draft

    def text(self, checked: Checked | None = None, author: str = "") -> str:
        """With a check's findings as comments. Each rule is followed by its tests."""
        parts = [_opening(checked, author)] if checked else []
        parts += [table(f"tools.{key(n)}", e, is_repeated=False) for n, e in self.tools.items()]
        left = list(self.test)
        for rule in self.rule:
            name = str(rule.get("name"))
            tally = checked.tallies.get(name) if checked else None
            parts.append((_wrapped(tally.summary()) if tally else "") + table("rule", rule))
            parts += [table("test", each) for each in left if each.get("rule") == name]
            left = [each for each in left if each.get("rule") != name]
        parts += [table("test", each) for each in left]
        if checked and checked.not_quoted:
            listed = (_wrapped(f"- {each}", "  ") for each in checked.not_quoted)
            parts.append(comment("No rule quotes these sentences:") + "".join(listed))
        return "\n".join(parts)


def _opening(checked: Checked, author: str) -> str:
    return (
        _wrapped(
            f"Drafted by {author}. Read it before you enforce it, above all each rule that is "
            f"marked REVIEW, and each tool that is called a read. The counts are from "
            f"{checked.conversations:,} logged conversations."
        )
        + comment("\nTo require the user's yes before each write, remove this mark:")
        + comment('consent = "explicit"')
    )


def _wrapped(text: str, indent: str = "") -> str:
    return comment(textwrap.fill(text, 98, subsequent_indent=indent))
