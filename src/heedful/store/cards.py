"""A model card's folder, which holds a run folder for each of its parts."""

from collections.abc import Collection
from pathlib import Path

from heedful.errors import HeedfulError
from heedful.files.codec import converted, encode, field_at, parse_if_json
from heedful.files.text import read_text
from heedful.files.writing import write_whole

INDEX, TABLE = "card.json", "card.md"


def parts_of(folder: Path) -> list[str]:
    """Empty for a folder that is no card. Some may not have been played yet."""
    if not (folder / INDEX).is_file():
        return []
    parts = converted(field_at(parse_if_json(read_text(folder / INDEX)), "parts"), list[str])
    if not parts or any(Path(each).name != each for each in parts):
        raise HeedfulError(f"{folder / INDEX} is damaged. Run the card's command again to mend it.")
    return parts


def write_parts(folder: Path, parts: list[str]) -> None:
    write_whole(folder / INDEX, [encode({"parts": parts}), b"\n"])


def unplayed_parts(folder: Path, played: Collection[Path]) -> list[str]:
    return [each for each in parts_of(folder) if folder / each not in played]
