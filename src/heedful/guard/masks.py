"""The marks that masking leaves, by which a gate knows what it cannot rule on."""

from typing import Any

from heedful.guard.rule_data import texts_in

FIELD_MARK = " (masked)"
BLANK = "(masked by Heedful)"


def masked_names(value: Any) -> set[str]:
    marked = (text for text in texts_in(value) if text.endswith(FIELD_MARK))
    return {text.removesuffix(FIELD_MARK) for text in marked}
