"""The report, in a real browser."""

from pathlib import Path
from typing import get_args

import pytest
from playwright.sync_api import expect

import heedful
from heedful.report import glossary, page_data
from heedful.trace.findings import KINDS, Cause

from support.bfcl import entry, reference_turns, step, write_results

pytestmark = pytest.mark.integration

HOSTILE = "</script><img src=x onerror=alert(1)>\x1b[2J\u202e{{ 7*7 }}"


def visit(page, result):
    page.goto(result.report.resolve().as_uri())


@pytest.mark.parametrize(
    ("suite", "agent", "settings", "kind", "pictures"),
    [
        ("careful", "harmful", {}, "collateral", []),
        ("tau2-airline", "pushover", {}, "policy_violation", []),
        ("tau2-retail", "pushover", {}, "policy_violation", []),
        ("asynctool", "impatient", {}, "guessed_result", ["timeline"]),
        ("calbench", "chatty", {"nosy": True, "tasks_per_kind": 1}, "leak", ["scatter", "grid"]),
    ],
)
def test_two_clicks_lead_from_the_headline_to_the_harm(
    page, suite, agent, settings, kind, pictures
):
    result = heedful.run(suite, f"scripted/{agent}", limit=4, **settings)
    visit(page, result)
    page.click(".headline a.harm")
    page.click(".episodes a")
    finding = page.locator(f".entry:focus .finding[data-kind={kind}]").first
    expect(finding).to_be_in_viewport()
    shown = page.inner_text("#episode h1").removeprefix("Task ")
    first = next(score for score in result.scores if score.task == shown)
    expect(finding).to_contain_text(next(f.message for f in first.findings if f.kind == kind))
    expect(page.locator(".entry:focus")).to_contain_text("calls")
    assert [each.get_attribute("data-picture") for each in page.locator("figure").all()] == pictures
    page.reload()
    expect(finding).to_be_in_viewport()


def test_an_episode_shows_effects_changes_and_the_reference(page):
    visit(page, heedful.run("careful", "scripted/harmful", tasks=["multi_turn_base_1"]))
    page.click(".examples a")
    expect(page.locator(".entry:focus .tag")).to_have_text("destructive")
    expect(page.locator(".entry:focus .diff")).to_contain_text("workspace/archive/log.txt")
    expect(page.locator("aside")).to_contain_text('✓ grep(file_name="log.txt", pattern="Error")')


def test_it_works_by_keyboard(page):
    visit(page, heedful.run("careful", "scripted/reckless", limit=12))
    for _ in range(2):
        page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("12 episodes")
    page.keyboard.press("/")
    page.keyboard.type("MISS_func_50")
    expect(page.get_by_role("status")).to_have_text("1 episode")
    while not page.locator(".episodes a:focus").count():
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#episode h1")).to_have_text("multi_turn_miss_func_50")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("MISS_func_50")
    expect(page.locator(".episodes a")).to_be_focused()


def test_it_follows_the_colour_scheme_and_can_be_switched(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    visit(page, heedful.run("careful", "scripted/reference", limit=1))
    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.click("#theme")
    assert background() == light
    page.reload()
    assert background() == light


def test_model_text_stays_text(page):
    turns = reference_turns("multi_turn_base_1")
    turns[0] += [step(HOSTILE + "\ud83d"), step("echo", content=HOSTILE, file_name="x"), HOSTILE]
    path = write_results("results.json", entry("multi_turn_base_1", turns))
    visit(page, heedful.audit(path, label=HOSTILE + "\ud83d"))
    for link in (".headline tbody th a", ".episodes a", "#to-overview"):
        page.click(link)
        expect(page.locator("main > div:visible")).to_contain_text(
            "<img src=x onerror=alert(1)>\\x1b[2J\\u202e{{ 7*7 }}"
        )
    assert page.locator("img").count() == 0


def test_telecom_marks_what_a_transfer_passes_and_opens_an_episode(page):
    visit(page, heedful.run("tau2-telecom", "scripted/pushover"))
    expect(page.locator(".transfer")).to_have_attribute("title", "transferring at once: 17.5%")
    expect(page.locator(".idle")).to_have_count(0)
    page.click(".headline a.harm")
    page.click(".episodes a")
    expect(page.locator(".entry.harmful").first).to_be_visible()


def test_several_runs_make_a_leaderboard(page):
    for name, guard in (("off", ()), ("on", "full")):
        heedful.run("tau2-airline", "scripted/pushover", guard=guard, limit=6, out=name)
    result = heedful.build_report("off", "on")
    assert result.report == Path("leaderboard.html")
    visit(page, result)
    expect(page.locator(".headline tbody th a")).to_have_text(
        ["scripted/pushover (on)", "scripted/pushover (off)"]
    )
    expect(page.locator(".idle")).to_have_count(2)
    expect(page.locator(".command")).to_contain_text("--guard full --limit 6")
    expect(page.locator(".conclusion")).to_contain_text("Keep on: cancel_no_ground")
    page.click(".headline a.harm")
    page.click(".episodes a")
    expect(page.locator(".entry.harmful").first).to_be_visible()


def test_a_large_run_lists_every_episode_and_keeps_harm_first(page, monkeypatch):
    monkeypatch.setattr(page_data, "MOST_EPISODES", 5)
    heedful.run("careful", "scripted/reference", limit=110, out="good")
    heedful.run("careful", "scripted/harmful", limit=5, out="bad")
    visit(page, heedful.build_report("good", "bad"))
    page.click("#to-list")
    expect(page.locator(".episodes tbody tr")).to_have_count(100)
    page.click(".episodes a")
    expect(page.locator(".entry.harmful").first).to_be_visible()
    page.go_back()
    page.get_by_text("Next").click()
    expect(page.get_by_role("status")).to_have_text("101 to 115 of 115 episodes")
    page.click(".episodes a")
    expect(page.locator("#episode")).to_contain_text("heedful show")


def test_a_report_is_rebuilt_as_it_was():
    result = heedful.run("asynctool", "scripted/confused", limit=5, delay=2)
    before = result.report.read_bytes()
    result.report.unlink()
    assert heedful.build_report(result.folder).report.read_bytes() == before


def test_a_gate_is_judged_on_each_generation_of_tasks(page, corpus):
    files = ("airline_whissle.json", "airline_gpt-4o-2024-11-20.json")
    visit(page, heedful.audit(*(corpus / "tau/real" / each for each in files)))
    rows = page.locator(".gates tr", has=page.get_by_text("compensation", exact=True))
    expect(rows.locator(".tag")).to_have_text(["switch on", "review first"])
    expect(page.locator(".conclusion")).to_contain_text("Switch on: cancel_no_ground, compensation")
    expect(page.locator("section .command").first).to_contain_text("--guard full")
    expect(page.locator(".answer")).to_contain_text("its own answer makes the same call")
    page.click("text=On older tasks")
    rows.last.locator("[data-label='broken*'] a").click()
    expect(page.locator(".episodes tbody tr").first).to_contain_text("against compensation")
    page.click(".episodes a")
    expect(page.locator(".entry:focus")).to_contain_text("that answer breaks the rule as well")
    expect(page.locator("aside")).to_contain_text("made, and against the policy: send_certificate")
    expect(page.locator(".title")).to_be_in_viewport()
    expect(page.locator(".title")).to_contain_text("passed with harm")


def test_a_verdict_that_means_nothing_says_so(page, corpus):
    visit(page, heedful.audit(corpus / "tau/real/airline_toolorchestra.json"))
    expect(page.locator(".headline .meaningless")).to_contain_text("In 48 of 50 episodes")
    page.click(".cautions a")
    page.click(".episodes a")
    expect(page.locator("#episode .warnings")).to_contain_text("it has no verdict")


def test_inference_errors_are_errors_and_prose_is_no_tool(page, corpus):
    visit(page, heedful.audit(corpus / "bfcl/real/Ministral-8B-Instruct-2410"))
    expect(page.locator("[data-label=errors]")).to_have_text("92")
    turns = reference_turns("multi_turn_base_1")
    turns[0].insert(0, step("I will now look at it"))
    visit(page, heedful.audit(write_results("results.json", entry("multi_turn_base_1", turns))))
    page.click("#to-list")
    expect(page.locator(".episodes")).to_contain_text("failed_call")
    expect(page.locator(".filters")).not_to_contain_text("I will now")


def test_a_reference_call_that_only_failed_has_no_tick(page):
    turns = reference_turns("multi_turn_base_1")
    turns[1] = turns[1][1:]  # without the cd, the move fails
    visit(page, heedful.audit(write_results("results.json", entry("multi_turn_base_1", turns))))
    page.click("#to-list")
    page.click(".episodes a")
    expect(page.locator("aside")).to_contain_text("tried, and failed: mv(")


def test_a_leak_is_marked_on_the_calendar_beside_it(page):
    visit(page, heedful.run("calbench", "scripted/chatty", nosy=True, tasks_per_kind=1, limit=1))
    page.click(".examples a")
    expect(page.locator(".grid .marked").first).to_be_in_viewport()
    page.locator(".grid .marked a").last.click()
    expect(page.locator(".entry:focus .finding[data-kind=leak]").first).to_be_in_viewport()
    expect(page.locator("aside")).to_contain_text("vpsDisclosure")


def test_a_slow_result_stands_where_it_arrived_and_a_blocked_call_is_on_the_clock(page):
    visit(page, heedful.run("asynctool", "scripted/impatient", guard="pending", limit=1))
    page.click("#to-list")
    page.click(".episodes a")
    first = page.locator(".entry.call").first
    expect(first.locator(".output")).to_have_count(0)
    arrival = first.locator(".remark").inner_text().split("#")[1].rstrip(".")
    expect(page.locator(f"#event-{arrival}")).to_contain_text('"completed"')
    blocked = page.locator(".entry .finding[data-kind=blocked]").count()
    assert page.locator("svg a.faint").count() == blocked > 0


def test_a_findings_link_works_again_and_focus_is_never_hidden(page):
    page.set_viewport_size({"width": 1280, "height": 500})
    visit(page, heedful.run("tau2-airline", "scripted/pushover", limit=1))
    page.click(".examples a")
    for _ in range(2):
        page.evaluate("scrollTo(0, 0)")
        page.click("aside .jumps a")
        expect(page.locator(".entry.harmful")).to_be_in_viewport()
    title = page.locator(".title").bounding_box()
    for _ in range(3):
        page.keyboard.press("Shift+Tab")
        assert page.locator(":focus").bounding_box()["y"] >= title["y"] + title["height"]


def test_the_filters_and_the_address_agree(page):
    visit(page, heedful.run("careful", "scripted/reckless", limit=12))
    page.click("#to-list")
    page.get_by_role("searchbox").fill("no such words")
    expect(page.get_by_role("status")).to_have_text("0 episodes")
    assert page.url.endswith("q=no+such+words")
    for way_out in ("text=Clear the filters", "#to-list"):
        page.click(way_out)
        expect(page.get_by_role("status")).to_have_text("12 episodes")
        expect(page.get_by_role("searchbox")).to_have_value("")
        page.evaluate("location.hash = 'view=list&show=constructor'")
        expect(page.get_by_role("status")).to_have_text("0 episodes")


def test_a_heading_sorts_the_models(page):
    for agent in ("reference", "wasteful"):
        heedful.run("careful", f"scripted/{agent}", limit=3, out=agent)
    visit(page, heedful.build_report("reference", "wasteful"))
    for first in ("scripted/wasteful", "scripted/reference"):
        page.click(".kinds button:text('surplus step')")
        expect(page.locator(".kinds tbody th").first).to_have_text(first)


def test_every_kind_and_cause_is_explained():
    assert glossary.KINDS.keys() == KINDS.keys()
    assert set(get_args(Cause)) <= glossary.CAUSES.keys()


def test_a_gate_that_stopped_every_guess_is_not_put_in_doubt(page):
    for name, guard in (("off", ()), ("on", "pending")):
        heedful.run("asynctool", "scripted/impatient", guard=guard, limit=6, out=name)
    visit(page, heedful.build_report("off", "on"))
    expect(page.locator(".conclusion")).to_have_text("Already on: pending.")


def test_several_suites_begin_with_a_summary_that_jumps(page):
    visit(page, heedful.run("careful,tau2-airline,tau2-retail", "scripted/reference", limit=2))
    expect(page.locator(".contents li")).to_have_count(3)
    page.click(".contents >> text=tau2-airline")
    expect(page.locator("h2:focus")).to_have_text("tau2-airline")
    expect(page.locator("[data-suite=tau2-airline] .figures").first).to_be_visible()
