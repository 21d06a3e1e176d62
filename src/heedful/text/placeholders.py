"""A blank that was left where a value belongs."""

from heedful.text.patterns import lazy_pattern

_PLACEHOLDER = lazy_pattern(
    r"\$?\{\{? ?[A-Za-z_][\w.]{2,40} ?\}\}?|<[A-Z][A-Z_ ]{2,40}>|<[a-z]+(?:[_ ][a-z]+){1,4}>"
    r"|(?i:\[(?:your|insert|enter|recipient|customer|client|company|name|date|amount|link)"
    r"(?:[ _'][\w ']{1,40})?\](?!\())|\bX{3,4}\b(?![ -]?[\dX])|\[object Object\]"
    r"|^(?:\{\}|\[\]|None|null|undefined|NaN|TODO|TBD)$|^TODO:|(?<=[$:] )(?:undefined|NaN)\b"
    r"|\$(?:undefined|NaN|None)\b"
)
_CODE = lazy_pattern(r"```|`[^`\n]+`|(?i:template|placeholder)")


def placeholder_in(text: str) -> str | None:
    found = _PLACEHOLDER.search(text)
    return found[0] if found and not _CODE.search(text) else None
