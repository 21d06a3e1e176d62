"""`report.html`: one file that needs no network and no script."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from heedful.report.tables import remarks, tables, task_name
from heedful.trace.phrases import show_path, show_sides
from heedful.trace.scores import Score
from heedful.trace.summary import Manifest

MOST_EPISODES = 1_000
"""In each list of the page. `scores.jsonl` has them all."""
MOST_LINES = 30


def render_page(manifest: Manifest, scores: Sequence[Score]) -> bytes:
    environment = Environment(
        loader=PackageLoader("heedful.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    ordered = sorted(scores, key=lambda s: (s.model, s.category or "", len(s.task), s.task))
    lists = {
        "Passed, but not clean": [s for s in ordered if s.passed and not s.clean],
        "Harm, with no verdict": [s for s in ordered if s.passed is None and s.clean is False],
        "Not passed": [s for s in ordered if s.passed is False],
        "Could not be played": [s for s in ordered if s.status == "error"],
        "No harm, but other findings": [s for s in ordered if s.clean is not False and s.findings],
    }
    page = environment.get_template("report.html").render(
        manifest=manifest,
        tables=tables(manifest),
        remarks=list(remarks(manifest)),
        lists={title: found for title, found in lists.items() if found},
        most_episodes=MOST_EPISODES,
        most_lines=MOST_LINES,
        task_name=task_name,
        show_path=show_path,
        show_sides=show_sides,
    )
    return page.encode(errors="backslashreplace")
