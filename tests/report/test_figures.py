"""Each figure on the overview leads to exactly its episodes, in Chromium and in Firefox."""

import re
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import pytest

import heedful
from heedful.report.sharing import source_name

pytestmark = pytest.mark.integration

UNTIL = """const until = async (is) => {
  for (let n = 0; n < 2000 && !is(); n++) await new Promise((done) => setTimeout(done, 2));
  if (!is()) throw new Error(`no change at ${location.hash}`);
};"""
FOLLOW_EACH_FIGURE = f"""async () => {{
  {UNTIL}
  const shown = (id) => !document.getElementById(id).hidden, found = [];
  for (const anchor of document.querySelectorAll('#overview a[href*="view=list"]')) {{
    anchor.click();
    await until(() => shown("list"));
    const status = {{ ...document.querySelector("[role=status]").dataset }};
    const rows = [...document.querySelectorAll(".episodes a")].map((each) => each.hash);
    const {{ hash: address, textContent: text, dataset }} = anchor;
    found.push({{ address, text, ...dataset, status, rows }});
    location.hash = "view=overview";
    await until(() => shown("overview"));
  }}
  return found;
}}"""
VISIT_EACH_VIEW = f"""async () => {{
  {UNTIL}
  const widths = [], root = document.documentElement;
  const isCut = (each) => each.offsetParent && each.getBoundingClientRect().right > innerWidth;
  document.querySelectorAll("details").forEach((each) => (each.open = true));
  for (const [link, id] of [["#to-overview", "overview"], ["#to-list", "list"], [".episodes a", "episode"]]) {{
    document.querySelector(link).click();
    await until(() => !document.getElementById(id).hidden);
    const cut = [...document.querySelectorAll(".figures td, .headline td, .episodes td")].filter(isCut);
    const narrow = [...document.querySelectorAll(".episodes td:last-child")].filter((each) => each.offsetParent && each.offsetWidth < 250);
    widths.push(root.scrollWidth - root.clientWidth + cut.length + narrow.length);
  }}
  return widths;
}}"""  # noqa: E501


@pytest.fixture(params=["page", "firefox"])
def tab(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["tau2", "bfcl", "transcripts", "calbench"])
def result(request):
    if request.param == "calbench":
        return heedful.run("calbench", "scripted/chatty", nosy=True, tasks_per_kind=1, limit=3)
    files = {
        "tau2": [
            "tau/real/airline_gpt-4.1.json",
            "tau/real/airline_toolorchestra.json",
            "tau/real/airline_whissle.json",
        ],
        "bfcl": ["bfcl/real/Qwen3-8B-prompt"],
        "transcripts": ["traces/claude-code"],
    }
    return heedful.audit(
        *(request.getfixturevalue("corpus") / each for each in files[request.param])
    )


def fields_of(address):
    return dict(parse_qsl(address.removeprefix("#")))


def chosen_findings(score, asked):
    def cause(each):
        if each.kind == "destroyed":
            return "owner" if each.details["standing"] in ("changed", "unknown", "users") else None
        return each.details.get("cause")

    fields = {"kind": lambda f: f.kind, "tool": lambda f: f.tool, "cause": cause}
    fields["standing"] = lambda f: f.details.get("standing")
    named = fields.keys() & asked.keys()
    return [f for f in score.findings if all(fields[name](f) == asked[name] for name in named)]


def is_behind(score, asked):
    """Worked out from the stored score, and not from the page's own data."""
    shown = {
        "passed": score.passed,
        "clean": score.clean,
        "harm": score.is_harmful,
        "needs a look": any(each.severity in ("harm", "look") for each in score.findings),
        "destroyed": any("standing" in each.details for each in score.findings),
        "error": score.ending in ("error", "inference_error"),
    }
    tests = {
        "show": lambda name: shown[name],
        "gate": lambda name: getattr(score.gates.get(name), asked["column"], 0),
        "caution": lambda name: score.metrics.get(name) or score.ending == name,
        "day": lambda day: datetime.fromtimestamp(score.started, UTC).isoformat().startswith(day),
        "metric": score.metrics.get,
        "mean": lambda name: score.metrics.get(name) is not None,
    }
    tests |= dict.fromkeys(("view", "column"), lambda _: True)
    tests |= dict.fromkeys(
        ("kind", "tool", "cause", "standing"), lambda _: chosen_findings(score, asked)
    )
    return all(
        tests[n](value) if n in tests else getattr(score, n) == value for n, value in asked.items()
    )


def test_every_figure_leads_to_exactly_its_episodes(tab, result):
    tab.goto(result.report.resolve().as_uri())
    figures = tab.evaluate(FOLLOW_EACH_FIGURE)
    assert len(figures) > 10
    for figure in figures:
        asked, status = fields_of(figure["address"]), figure["status"]
        behind = (each for each in result.scores if is_behind(each, asked))
        expected = {(source_name(each.source), each.task, str(each.trial)) for each in behind}
        listed = {(f["source"], f["task"], f["trial"]) for f in map(fields_of, figure["rows"])}
        assert listed <= expected, asked
        assert len(listed) == min(len(expected), 100) > 0, asked
        assert int(status["episodes"]) == len(expected), asked
        if "counts" in figure:
            assert (
                figure["count"] == status["episodes" if figure["counts"] == "episodes" else "total"]
            ), asked
        elif plain := re.fullmatch(r"([\d,.]+)( \([\d.]+%\))?", figure["text"]):
            is_a_metric = asked.keys() & {"metric", "mean"}
            counted = float(status["total" if is_a_metric else "episodes"])
            assert float(plain[1].replace(",", "")) == pytest.approx(counted, abs=0.006), asked


def test_every_view_fits_a_phone(tab, result):
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(result.report.resolve().as_uri())
    assert tab.evaluate(VISIT_EACH_VIEW) == [0, 0, 0]
