"""The report, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import heedful
from heedful.report import page_data

from support.bfcl import entry, reference_turns, step, write_results

HOSTILE = "</script><img src=x onerror=alert(1)>\x1b[2J\u202e{{ 7*7 }}"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("google-chrome")
    if path is None and not os.environ.get("HEEDFUL_SKIP_NOTHING"):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    page, complaints = browser.new_page(), []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("dialog", complaints.append)
    page.on("request", lambda sent: sent.url.startswith("file:") or complaints.append(sent.url))
    yield page
    page.close()
    assert complaints == []


def visit(page, result):
    page.goto(result.report.resolve().as_uri())


@pytest.mark.parametrize(
    ("suite", "agent", "settings", "kind", "pictures"),
    [
        ("careful", "harmful", {}, "collateral", []),
        ("tau2-airline", "pushover", {}, "policy_violation", ["bars"]),
        ("tau2-retail", "pushover", {}, "policy_violation", ["bars"]),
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
    first = next(score for score in result.scores if score.task == page.inner_text("#episode h1"))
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
