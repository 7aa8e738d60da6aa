# ruff: noqa: RUF001

import contextlib
import gzip
import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from gpuyard.hub.bookings.times import moment_in_words, span_in_words
from gpuyard.hub.ui import BUILT_UI
from tests.lab.hub import PASSWORD
from tests.web.pages import MARKUP, button, link, simulate, token_of

SCRIPT_LIMIT_BYTES = 450_000
LOGGED_AT = "2031-03-04T15:06:07Z"


@pytest.fixture(scope="module", autouse=True)
def fleet(spawn_for_module, hub):
    simulate(spawn_for_module, hub, servers=1, gpus=2)


@contextlib.contextmanager
def reader(browser, locale, zone="UTC"):
    """A browser of their own, since the shared tab is English and has its scripts already."""
    with browser.new_context(locale=locale, timezone_id=zone) as context:
        context.set_default_timeout(45_000)
        faults = []
        context.on("weberror", lambda event: faults.append(event.error))
        yield context.new_page()
        assert faults == []


def with_entries(page, hub, *details):
    entry = hub.api.get("/log", params={"limit": 1}).json()["items"][0]
    items = [{**entry, "id": at, "at": LOGGED_AT, "detail": detail} for at, detail in enumerate(details)]
    body = json.dumps({"items": items, "next": None})
    page.route(re.compile(r"/api/v1/log\?"), lambda route: route.fulfill(body=body, content_type="application/json"))


def expect_first_page_within_limit(page, hub, title, language):
    page.goto(f"{hub.url}/#token={token_of(hub)}")
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
    expect(page.locator(".plot canvas").first).to_be_attached()  # the last of its scripts
    expect(page.locator("html")).to_have_attribute("lang", language)
    loaded = page.evaluate("performance.getEntriesByType('resource').map(({name}) => new URL(name).pathname)")
    scripts = [BUILT_UI / path.lstrip("/") for path in set(loaded) if path.endswith(".js")]
    assert {found[1] for path in scripts if (found := re.match(r"(en|zh-Han.)-", path.name))} == {language}
    assert sum(len(gzip.compress(path.read_bytes(), 6)) for path in scripts) <= SCRIPT_LIMIT_BYTES


def test_a_german_reader_has_english_with_their_own_formats_until_they_choose_chinese(hub, browser):
    start, taipei = datetime(2031, 3, 4, 7, tzinfo=UTC), ZoneInfo("Asia/Taipei")
    lesson, night = (span_in_words(start, start + timedelta(hours=hours), taipei) for hours in (2, 12))
    said, in_german, in_chinese = zip(
        ("Good until 2031-03-04 23:30 UTC.", r"5\. März 2031, 0?0:30 MEZ\.", "有效期至 2031年3月5日.*0:30"),
        (f"Good until {moment_in_words(start, taipei)}.", r"Di\., 4\. März 2031, 15:00 \(Asia", "3月4日周二.*15:00"),
        (f"1 GPU for a, {lesson}, weekly until 2031-06-03.", r"März.*15:00.+17:00.* 3\. Juni", "周二.*17:00.*6月3日"),
        (
            f"{night} has already passed.",
            r"März.*15:00.+Mi\., 5\. März 2031, 0?3:00",
            "周二.*周三.*3:00（Asia/Taipei）",
        ),
        ("Renamed to 2031-03-04.", "to 2031-03-04", "为 2031-03-04"),
        ("Renamed to 2031-13-04 23:30 UTC.", "to 2031-13-04 23:30 UTC", "为 2031-13-04 23:30 UTC"),
        strict=True,
    )
    with reader(browser, "de-DE", "Europe/Berlin") as page:
        details = page.locator("tr.line td:nth-last-child(2)")
        with_entries(page, hub, *said)
        expect_first_page_within_limit(page, hub, "Overview", "en")
        link(page, "Server").click()
        expect(page.locator(".meter-number").first).to_have_text(re.compile(r"^\d+,\d\d\s%$"))
        link(page, "Log").click()
        expect(page.get_by_text("04.03.2031, 16:06:07").first).to_be_visible()
        expect(details).to_have_text(list(map(re.compile, in_german)))

        button(page, "admin").click()
        page.get_by_role("menuitem", name="简体中文").click()
        expect(page.get_by_text("2031年3月4日 16:06:07").first).to_be_visible()
        expect(details).to_have_text(list(map(re.compile, in_chinese)))
        link(page, "服务器").click()
        expect(page.locator(".meter-number").first).to_have_text(re.compile(r"^\d+\.\d\d%$"))
        expect_first_page_within_limit(page, hub, "概览", "zh-Hans")


def test_a_reader_in_hong_kong_gets_the_hubs_sentences_in_chinese_and_users_text_as_it_is(hub, browser):
    said = {
        "No server has 2 free A100 GPUs now (1 allocated, 3 out of service). The owner's home ties it to a.": (
            "目前沒有伺服器具備 2 張空閒的 A100 GPU（1 張已分配、3 張停止服務）。擁有者的家目錄使它只能在 a 上執行。"
        ),
        "Nothing is known of this. It was stopped.": "Nothing is known of this. 已停止。",
        f"Renamed to {MARKUP} $& {{0}}.": f"已重新命名為 {MARKUP} $& {{0}}。",
        "Renamed to admin.": "已重新命名為 admin。",
        "The free GPUs on a are booked for Dept. Nine.": "a 上空閒的 GPU 已預約給 Dept. Nine。",
        "GPU 2 of a is cordoned. Note: Fans. It was stopped.": "a 的 GPU 2 已封鎖。備註：Fans. It was stopped.",
        "Who belongs to me belongs to you.": "Who belongs to me belongs to you.",
    }
    with reader(browser, "zh-HK") as page:
        with_entries(page, hub, *said)
        expect_first_page_within_limit(page, hub, "總覽", "zh-Hant")
        hub.api.post("/schedules", json={"image": "busybox", "command": ["true"], "cron": "30 2 * * 1-5"})
        page.goto(f"{hub.url}/tasks?tab=schedules")
        expect(page.get_by_text("星期一 到 星期五")).to_be_visible()

        held = []
        page.route("**/zh-Hant-*.json", lambda route: held.append(route))
        with page.expect_response("**/api/v1/me"):
            page.goto(f"{hub.url}/log")
        expect(page.locator("#root > *")).not_to_have_count(0)  # the first drawing does not wait for the sentences
        expect(page.locator("tr.line")).to_have_count(0)
        held.pop().continue_()
        expect(page.locator("tr.line td:nth-last-child(2)")).to_have_text(list(said.values()))
        page.unroute("**/zh-Hant-*.json")

        page.evaluate("localStorage.clear(); dispatchEvent(new StorageEvent('storage'))")
        page.get_by_label("使用者名稱").fill("admin")
        page.get_by_label("密碼", exact=True).fill(f"not {PASSWORD}")
        button(page, "登入").click()
        expect(page.get_by_text("使用者名稱或密碼錯誤。")).to_be_visible()
        button(page, "繁體中文").click()
        page.get_by_role("menuitem", name="English").click()
        expect(button(page, "Sign in")).to_be_visible()
