"""The Server page, on simulated servers."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.lab import GPUYARD, wait_until
from tests.web.pages import MARKUP, add_user, button, cell, expect_hue, expect_no_sideways_scroll, link, row, simulate

SERVERS = 30


@pytest.fixture(scope="module", autouse=True)
def fleet(spawn_for_module, hub):
    simulate(spawn_for_module, hub, SERVERS)


def test_figures_refresh_with_no_reload_and_are_marked_as_simulated(page, visit):
    visit("/servers")
    server = row(page, "sim-001")
    expect(cell(server, "Status")).to_have_text("Online")
    expect(server.get_by_text("Simulated")).to_be_visible()
    page.route("**/api/v1/servers*", lambda route: route.abort())  # so that only the stream can bring a figure
    cpu = cell(server, "CPU usage")
    for _ in range(2):
        expect(cpu).not_to_have_text(cpu.inner_text())
    expect(cpu).to_have_text(re.compile(r"^\d+\.\d\d%$"))


def test_only_the_servers_in_sight_are_drawn_and_watched(page, hub, visit, cleanup):
    sent = []

    def listen(socket):
        socket.on("framesent", lambda frame: sent.append(json.loads(frame)))

    page.on("websocket", listen)
    cleanup.callback(page.remove_listener, "websocket", listen)
    ids = {server["name"]: server["id"] for server in hub.servers()}
    last = f"sim-{SERVERS:03}"

    def watched():
        page.evaluate("0")  # Playwright delivers events only during a call
        return sent[-1].get("watch", []) if sent else []

    visit("/servers")
    wait_until(lambda: ids["sim-001"] in watched())
    assert len(watched()) < SERVERS / 2
    expect(row(page, last)).to_have_count(0)

    wait_until(lambda: page.evaluate("void scrollTo(0, 1e9)") or ids[last] in watched())
    page.evaluate("scrollTo(0, 1e9)")  # the page's height is known only once its last rows are drawn
    expect(row(page, last)).to_be_in_viewport()
    expect(page.get_by_role("columnheader", name="IP address")).to_be_in_viewport()
    wait_until(lambda: ids["sim-001"] not in watched())


def test_a_list_of_many_pages_is_fetched_whole(page, visit):
    page.route(
        "**/api/v1/fleet?*", lambda route: route.continue_(url=route.request.url.replace("limit=1000", "limit=7"))
    )
    visit("/servers")
    expect(page.get_by_role("link", name="Servers online")).to_contain_text(f"of {SERVERS}")


def test_the_view_and_the_search_survive_a_reload_and_no_match_can_be_cleared(page, visit):
    visit("/servers")
    expect(row(page, "sim-001")).to_be_visible()
    expect(button(page, "Clear Docker Image")).to_have_count(0)
    page.get_by_text("Docker Image", exact=True).click()
    page.get_by_role("searchbox").press_sequentially("sim-007")
    page.reload()
    expect(page.locator("a.row-link")).to_have_text(["sim-007"])
    expect(page.get_by_role("columnheader", name="Repository name")).to_be_visible()

    page.get_by_role("searchbox").fill("no such server")
    button(page, "Clear the filter").click()
    expect(button(row(page, "sim-001"), "Clear Docker Image")).to_be_visible()


def test_the_keyboard_jumps_to_a_server(page, visit):
    visit("/log")
    expect(page.get_by_role("heading", name="Log")).to_be_visible()
    page.keyboard.press("Control+k")
    expect(page.get_by_role("dialog").get_by_role("textbox")).to_be_focused()
    page.keyboard.type("sim-023")
    expect(page.get_by_role("dialog").get_by_role("link")).to_have_count(1)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="sim-023")).to_be_visible()


def test_tab_reaches_rows_that_were_not_drawn(page, visit):
    page.set_viewport_size({"width": 1440, "height": 500})
    visit("/servers")
    link(page, "sim-001").focus()
    later = link(page, "sim-007")
    expect(later).to_have_count(0)
    for number in range(2, 8):
        expect(button(row(page, f"sim-{number:03}"), "Edit")).to_be_attached()
        for _ in range(6):  # View, Power, Edit, Delete, and the next row's tick and name
            page.keyboard.press("Tab")
    expect(later).to_be_focused()
    expect(later).to_be_in_viewport()


def test_a_refused_name_is_kept_and_markup_in_a_name_stays_text(page, visit):
    visit("/servers?q=sim-029")
    button(page, "Edit").click()
    dialog = page.get_by_role("dialog")
    name = dialog.get_by_label("Name", exact=True)
    name.fill("x" * 10_000)
    button(dialog, "Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("characters")
    expect(name).to_have_value("x" * 10_000)

    name.fill(f"sim-029 {MARKUP}")
    button(dialog, "Save").click()
    link(page, f"sim-029 {MARKUP}").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"sim-029 {MARKUP}")
    expect(page.locator("main img, main b")).to_have_count(0)


def test_a_viewer_is_offered_no_control(page, hub, visit):
    visit("/servers?view=images&q=sim-001", add_user(hub, "viewer1", "viewer"))
    expect(link(page, "View")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Add server|Edit|Delete|Clear Docker"))).to_have_count(0)


@pytest.mark.parametrize("width", [390, 1440])
def test_no_page_scrolls_sideways(page, visit, width):
    page.set_viewport_size({"width": width, "height": 844})
    visit("/servers")
    expect(page.locator(".gpu-rows").get_by_text("Free", exact=True).first).to_be_visible()
    for name in ["View", "Log", "Settings", "Server"]:
        link(page, name).first.click()
        expect(page.locator("tbody[data-index='0']")).to_be_visible()
        expect_no_sideways_scroll(page)


def test_an_added_server_appears_by_itself_and_can_be_deleted_only_once_offline(page, hub, visit, spawn):
    visit("/servers")
    known = {server["id"] for server in hub.servers()}
    with page.expect_response("**/join-tokens") as answer:
        button(page, "Add server").click()
    invitation = answer.value.json()
    dialog = page.get_by_role("dialog")
    expect(dialog.locator("code")).to_have_text(invitation["install_command"])
    sim = spawn([*GPUYARD, "sim", "--hub", hub.url, "--token", invitation["token"], "--servers", 1, "--idle"])
    expect(dialog.get_by_text("has joined")).to_be_visible()
    expect(dialog.locator("code").first).not_to_contain_text(invitation["token"])  # it is spent
    page.keyboard.press("Escape")
    expect(button(page, "Add server")).to_be_focused()

    [new] = [server for server in hub.servers() if server["id"] not in known]
    hub.api.patch(f"/servers/{new['id']}", json={"name": "newcomer"}).raise_for_status()
    page.get_by_role("searchbox").fill("newcomer")
    server = row(page, "newcomer")
    expect(cell(server, "Status")).to_have_text("Online")
    expect(button(server, "Delete")).to_be_disabled()
    button(server, "Edit").press("Tab")
    expect(page.locator(":focus")).to_have_accessible_description(re.compile("agent"))

    sim.stop()
    expect(cell(server, "Status")).to_have_text("Offline")
    expect(cell(server, "Last online")).to_contain_text("ago")
    expect_hue(server.locator(".meter").first, "grey")
    button(server, "Delete").click()
    expect(dialog).to_contain_text("Delete newcomer?")
    expect(button(dialog, "Cancel")).to_be_focused()
    button(dialog, "Delete").click()
    expect(server).to_have_count(0)
    assert {server["id"] for server in hub.servers()} == known
