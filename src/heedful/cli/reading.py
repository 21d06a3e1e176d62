"""The commands that read finished runs."""

from typing import Any

import msgspec

from heedful.api import exporting, reporting
from heedful.cli.presenting import present, status_after, stdout, take_thresholds
from heedful.cli.progress import print_message
from heedful.cli.status import DONE
from heedful.errors import HeedfulError
from heedful.report.comparison_text import comparison_tables, conclusions, opening
from heedful.report.episode_text import print_transcript
from heedful.report.terminal import plain, print_table
from heedful.report.thresholds import regressions
from heedful.trace.codec import encode
from heedful.trace.phrases import count


def report(folders: list[str], **settings: Any) -> int:
    thresholds = take_thresholds(settings)
    result = reporting.build_report(*folders, **settings)
    for damage in result.manifest.unread[:10]:
        print_message("warning", str(damage))
    return present(result, 0, thresholds)


def show(is_full: bool = False, **settings: Any) -> int:
    transcript, others = reporting.show(**settings)
    print_transcript(stdout(), transcript, is_full=is_full)
    if others:
        print_message(
            "note",
            f"this task has {count(others, 'more episode')}. See --trial and --model.",
        )
    return DONE


def compare(
    folders: list[str], as_json: bool = False, fail_on_regression: bool = False, **settings: Any
) -> int:
    comparisons, console = reporting.compare(*folders, **settings), stdout()
    for warning in dict.fromkeys(warning for each in comparisons for warning in each.warnings):
        print_message("warning", warning)
    if not (fail_on_regression or any(each.verdicts or each.metrics for each in comparisons)):
        raise HeedfulError("The runs share no scored task.")
    if as_json:
        print(
            msgspec.json.format(encode(comparisons if comparisons[1:] else comparisons[0])).decode()
        )
    for each in () if as_json else comparisons:
        console.print(plain("\n".join(opening(each)) + "\n"), soft_wrap=True)
        for table in comparison_tables(each):
            print_table(console, table)
        console.print(plain("\n".join(conclusions(each)) + "\n"), soft_wrap=True)
    missed = regressions(comparisons) if fail_on_regression else ()
    return status_after(missed, is_complete=all(each.is_complete for each in comparisons))


def export(folders: list[str], **settings: Any) -> int:
    done = exporting.export(*folders, **settings)
    for damage in done.unread:
        print_message("warning", str(damage))
    noun = {"sft": "example", "dpo": "pair"}.get(settings["format"], "episode")
    first, *others = done.paths
    place = f"{first}" + f" and {count(len(others), 'more file')}" * bool(others)
    lines = [f"Wrote {count(done.written, noun)} to {place}"]
    lines += [
        f"Left out {count(number, 'episode')}: {why}" for why, number in done.left_out.items()
    ]
    stdout().print(plain("\n".join(lines)), soft_wrap=True)
    if not done.written:
        print_message("warning", "the file is empty.")
    return status_after((), is_complete=not done.unread)
