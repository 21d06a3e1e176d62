"""`heedful export`"""

import argparse
import shlex
from collections.abc import Sequence
from typing import Any

from heedful.api.export import EXPORT_FORMATS, export
from heedful.cli.flags import add_split
from heedful.cli.printing import print_message, status_after, stdout
from heedful.report.terminal import plain
from heedful.trace.phrases import count


def add_flags(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> None:
    add = parser.add_argument
    add("folders", nargs="+", metavar="DIR", help="run folders")
    add("--as", dest="format", required=True, choices=EXPORT_FORMATS, help="the format")
    add("--out", required=True, metavar="PATH", help="a file; for bfcl and tau2, a folder")
    add("--tasks", action="append", metavar="IDS", help="only these, with commas between them")
    add_split(parser)
    add("--label", metavar="NAME", help="the model's name in the export")
    add("--allow-unconfirmed", action="store_true", help="let training data destroy without asking")
    add("--force", action="store_true", help="replace a file that is not as Heedful wrote it")
    add("--parallel-calls", action="store_true", help="for trl-*: keep several calls in one reply")


def main(folders: list[str], **settings: Any) -> int:
    done = export(*folders, **settings)
    for damage in done.unread:
        print_message("warning", str(damage))
    format = settings["format"]
    nouns = {"sft": "example", "dpo": "pair", "task": "test"}
    noun = nouns.get(format.removeprefix("trl-"), "episode")
    first, *others = done.paths
    has_more = others and not format.startswith("trl-")
    place = f"{first} and {count(len(others), 'more file')}" if has_more else first
    lines = [f"Wrote {count(done.written, noun)} to {place}"]
    lines += [
        f"Left out {count(number, 'episode')}: {why}" for why, number in done.left_out.items()
    ]
    if format.startswith("trl-"):
        command = shlex.join(["trl", format.removeprefix("trl-"), "--config", str(others[0])])
        lines.append(f"Train with: {command} --model_name_or_path MODEL --output_dir DIR")
    if format in ("sft", "dpo"):
        lines.append(f"This is OpenAI's form. For TRL or a chat template, use --as trl-{format}.")
    stdout().print(plain("\n".join(lines)), soft_wrap=True)
    if not done.written:
        print_message("warning", "the file is empty.")
    return status_after((), is_complete=not done.unread)
