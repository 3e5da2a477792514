"""The pages in Chromium, at desktop and phone width, over a thin demo week and traffic of other kinds."""

import csv
import os
import random
from unittest import mock

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.audit import TUESDAY, Scratch, record
from tests.support.proxy import RunningProxy
from tests.support.random_traffic import hostile_record, random_record
from tests.support.services import program
from toolmend.demo import week

TOKEN = "open sesame"
PHONE, DESKTOP = 390, 1280
PAGES = ("Overview", "Problems", "Exchanges", "Calls", "Tools", "Inventory", "Findings", "Spend", "Policy")
# What a reader cannot see: it is past the right edge, or in type that is too small.
UNREADABLE = """() => [...document.querySelectorAll('header *, main *')].filter(each => {
    const box = each.getBoundingClientRect();
    const card = each.closest('.card')?.getBoundingClientRect().right ?? innerWidth;
    const tiny = each.tagName == 'text' && box.height < 10;
    return box.width && (tiny || box.right > Math.min(card, innerWidth) + 1);
}).map(each => each.outerHTML.slice(0, 100))"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    audit = tmp_path_factory.mktemp("site") / "audit.db"
    with mock.patch.dict(os.environ, TOOLMEND_INSTRUCTION_KEYS="0" * 64, TOOLMEND_UPSTREAM_KEY="demo"):
        week.fill(audit, busy=0.05)
    scratch, chance = Scratch(audit), random.Random(0)
    scratch.writer().append([hostile_record(), *(random_record(chance, 3600) for _ in range(40))])
    with RunningProxy("http://127.0.0.1:9", "--audit", audit, env={"TOOLMEND_ADMIN_TOKEN": TOKEN}) as proxy:
        yield proxy.admin_url, scratch
    scratch.store.close()


@pytest.fixture(scope="module")
def context(site):
    quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=quiet)
        yield browser.new_context(base_url=site[0], http_credentials={"username": "me", "password": TOKEN})


@pytest.fixture
def page(context, site):
    page, trouble = context.new_page(), []
    page.on("console", lambda said: "400 (Bad Request)" in said.text or trouble.append(said.text))
    page.on("dialog", lambda dialog: trouble.append(dialog.message))
    page.on("request", lambda sent: sent.url.startswith(site[0]) or trouble.append(sent.url))
    yield page
    page.close()
    assert trouble == []


def go(target):
    """A click alone returns while the next page is still being parsed."""
    target.click()
    target.page.wait_for_load_state()


def follow(page, name):
    go(page.get_by_role("link", name=name, exact=True).first)


def press(page, name):
    go(page.get_by_role("button", name=name, exact=True))


def test_every_page_can_be_read_on_a_desktop_and_on_a_phone(page, site):
    repaired = site[1].export("--rule", "results-split", "--app", "billing")[0]["request_id"]
    agent = site[1].export("--app", "code-agent")[0]["conversation"]
    page.goto("/")
    addresses = [
        page.get_by_role("link", name=name, exact=True).first.get_attribute("href") for name in PAGES
    ]
    addresses += ["/tool?name=bash", "/errors", f"/exchange?id={repaired}", f"/conversation?id={agent}"]
    addresses.append("/calls?app=shop&since=2026-12-22T00:00:00.000Z")
    for address in addresses:
        page.goto(address)
        assert page.locator("script, main img").count() == 0
        for width in (PHONE, DESKTOP):
            page.set_viewport_size({"width": width, "height": 800})
            expect(page.locator(".card").first).to_be_visible()
            assert page.evaluate(UNREADABLE) == [], (address, width)
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_the_overview_agrees_with_the_report_and_leads_to_its_exchanges(page, site):
    report = site[1].report()
    page.goto("/")
    numbers = [report[name] for name in ("exchanges", "repaired", "denied", "failed", "malformed")]
    assert page.locator(".tile strong").all_inner_texts()[:5] == list(map(str, numbers))
    go(page.locator(".problems .count").first)
    expect(page.locator("tbody tr")).to_have_count(report["problems"][0]["count"])


def test_filters_hold_through_a_range_a_slip_and_another_page(page):
    page.goto("/exchanges?rule=results-split&action=fix")
    page.get_by_label("Application").select_option("billing")
    page.get_by_label("Since").fill("yesterdy")
    press(page, "Apply")
    expect(page.get_by_text("is not a time")).to_be_visible()
    page.get_by_label("Since").fill("2026-01-02T03:04:05.678Z")
    page.get_by_label("Until").fill("now")
    page.get_by_label("Team").select_option("payments")
    press(page, "Apply")
    assert page.get_by_label("Since").evaluate("field => field.scrollWidth <= field.clientWidth")
    page.get_by_role("textbox", name="Tool").fill("GET_*")
    press(page, "30 days")
    for kept in ("rule=results-split", "action=fix", "app=billing", "team=payments", "tool=GET_"):
        assert kept in page.url
    expect(page.locator("tbody tr").first).to_contain_text("get_invoice")
    follow(page, "Tools")
    follow(page, "Call to result")
    assert page.url.endswith("/tools?since=30d&team=payments&app=billing&sort=wait")
    assert page.locator("tbody td:first-child").all_inner_texts() == ["charge_card", "get_invoice"]


def test_calls_are_searched_and_saved(page, site):
    page.goto("/calls")
    page.get_by_label("Arguments").fill("SRC/TAX")
    press(page, "Apply")
    shown = page.locator("tbody .arguments").all_inner_texts()
    assert set(shown) == {'{"path":"src/tax.py"}'}
    with page.expect_download() as saved:
        page.get_by_role("link", name="CSV").click()
    with saved.value.path().open() as file:
        assert [row["arguments"] for row in csv.DictReader(file)] == shown
    page.goto("/calls")
    follow(page, "Shadow rules")
    assert {text.split()[0] for text in page.locator("[data-label=Verdict]").all_inner_texts()} == {"shadow"}


def test_a_list_can_follow_the_traffic(page, site):
    page.goto("/exchanges?app=latecomer")
    follow(page, "Follow")
    site[1].writer().append([record(app="latecomer", at=TUESDAY)])
    expect(page.locator("tbody tr")).to_have_count(1, timeout=20_000)


def test_a_repair_is_drawn_before_and_after(page):
    page.goto("/exchanges?app=billing&rule=results-split")
    go(page.locator("tbody td a").first)
    for side in (0, 1):
        expect(page.locator(".side").nth(side).locator(".moved b")).to_have_text(["tool_result"])
    page.get_by_text("Request, as the application sent it").click()
    expect(page.get_by_text("Fetches one invoice.")).to_be_visible()
    follow(page, "Whole conversation")
    expect(page.locator(".timeline h2 a")).to_have_text(["Turn 0", "Turn 1", "Turn 2"])
