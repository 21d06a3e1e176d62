"""The marks that masking leaves, by which a gate knows what it cannot rule on."""

from typing import Any

from heedful.guard.rule_data import texts_with

FIELD_MARK = " (masked)"
BLANK = "(masked by Heedful)"


def masked_names(value: Any) -> set[str]:
    return {text.removesuffix(FIELD_MARK) for text in texts_with(FIELD_MARK, value)}
