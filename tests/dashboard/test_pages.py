"""The pages in Chromium, over the demo's traffic."""

import os
from unittest import mock

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.audit import Scratch, call, record, request, result
from tests.support.proxy import RunningProxy, eventually
from tests.support.services import program
from tests.support.upstream import message
from toolmend.demo import traffic
from toolmend.demo.stage import set_up
from toolmend.rules.catalogue import CATALOGUE
from toolmend.rules.diagnoses import DIAGNOSES

HOSTILE = '`"><img src=x onerror=alert(1)><script>alert(1)</script>{{7*7}}`'
TOKEN = "open sesame"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with mock.patch.dict(os.environ), set_up(traffic.POLICY) as stage:
        traffic.send(stage)
        scratch, asked = Scratch(stage.audit), call(HOSTILE)
        body = request("Hi.", [asked], [{"type": HOSTILE}, result(asked)], model=HOSTILE)
        session = {"x-claude-code-session-id": HOSTILE}
        scratch.writer().append([record(body, message(call(HOSTILE)), app=HOSTILE, headers=session)])
        eventually(lambda: scratch.export("--diagnosis", "cache-policy-changed"))
        stage.stop()
        with RunningProxy(
            stage.api.url, "--audit", stage.audit, env={"TOOLMEND_ADMIN_TOKEN": TOKEN}
        ) as proxy:
            yield proxy.admin_url, scratch
        scratch.store.close()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        quiet = [
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)


@pytest.fixture
def page(browser, site):
    context = browser.new_context(base_url=site[0], http_credentials={"username": "me", "password": TOKEN})
    page, trouble = context.new_page(), []
    page.on("console", lambda said: trouble.append(said.text))
    page.on("dialog", lambda dialog: trouble.append(dialog.message))
    page.on("request", lambda sent: sent.url.startswith(site[0]) or trouble.append(sent.url))
    page.goto("/")
    yield page
    context.close()
    assert trouble == []


def go(target):
    """A click alone returns while the next page is still being parsed."""
    target.click()
    target.page.wait_for_load_state()


def follow(page, name):
    go(page.get_by_role("link", name=name, exact=True).first)


def test_the_demo_shows_every_diagnosis_that_needs_no_waiting(page, site):
    found = {each["kind"] for each in site[1].report()["diagnoses"]}
    assert found == {each.name for each in DIAGNOSES} - {"failing-tool", "cache-expired", "cache-unexplained"}
    follow(page, "Problems")
    for kind in found:
        expect(page.get_by_role("link", name=CATALOGUE[kind].summary.replace("`", "")).first).to_be_visible()


def test_the_overview_agrees_with_the_report_and_leads_to_its_exchanges(page, site):
    report = site[1].report()
    numbers = [report[name] for name in ("exchanges", "repaired", "denied", "failed")]
    assert page.locator(".tile strong").all_inner_texts()[:4] == list(map(str, numbers))
    assert page.locator("figure svg rect.good").count() > 1
    go(page.locator(".tile", has_text="Denied"))
    expect(page.locator("tbody tr")).to_have_count(report["denied"])


def test_filters_live_in_the_url_and_follow_the_reader(page):
    page.get_by_label("Application").select_option("billing")
    go(page.get_by_role("button", name="Apply"))
    go(page.get_by_role("button", name="7 days"))
    follow(page, "Tools")
    follow(page, "Call to result")
    page.reload()
    assert page.url.endswith("/tools?since=7d&app=billing&sort=wait")
    assert page.locator("tbody td:first-child").all_inner_texts() == ["charge_card", "get_invoice"]
    follow(page, "charge_card")
    expect(page.locator("figure")).to_have_count(2)
    page.goto("/findings?app=absent")
    expect(page.get_by_text("Nothing matches these filters")).to_be_visible()


def test_paging_reaches_every_exchange_once(page, site):
    follow(page, "Exchanges")
    seen = []
    while True:
        seen += page.locator("tbody td:first-child a").evaluate_all("links => links.map(a => a.search)")
        if not page.get_by_role("link", name="Older").count():
            break
        page.goto(page.get_by_role("link", name="Older").get_attribute("href"))
    assert seen == [f"?id={each['request_id']}" for each in reversed(site[1].export())]


def test_a_repair_is_drawn_before_and_after(page):
    page.goto("/findings?app=support-chat")
    follow(page, "result-not-first")
    go(page.locator("tbody td a").first)
    before, after = (page.locator(".side").nth(side) for side in (0, 1))
    expect(before.locator(".message").last.locator("b")).to_have_text(["text", "tool_result"])
    expect(after.locator(".message").last.locator("b")).to_have_text(["tool_result", "text"])
    expect(after.locator(".moved b")).to_have_text(["text", "text"])
    page.get_by_text("Request, as the application sent it").click()
    expect(page.get_by_text("Here are the results:")).to_be_visible()
    follow(page, "Whole conversation")
    expect(page.locator(".timeline h2 a")).to_have_text(["Turn 0", "Turn 1", "Turn 2"])


def test_a_joined_result_is_marked_as_moved(page):
    page.goto("/exchanges?app=billing&rule=results-split")
    go(page.locator("tbody td a").first)
    for side in (0, 1):
        expect(page.locator(".side").nth(side).locator(".moved b")).to_have_text(["tool_result"])


def test_a_clients_text_stays_text_on_every_page(page):
    page.get_by_label("Application").select_option(HOSTILE)
    go(page.get_by_role("button", name="Apply"))
    steps = ["Overview", "Tools", HOSTILE, "Findings", "Exchanges", "turn 1", "Turn 1"]
    for step in steps:
        follow(page, step)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.locator("script, main img").count() == 0


def test_both_themes_and_a_narrow_screen(page):
    colours = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("/", "/diagnoses", "/tools", "/findings", "/exchanges"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
