import itertools
import re

import pytest
from playwright.sync_api import expect

from tests.lab import wait_until
from tests.web.made_up import STATES, busy_rows, overview_of
from tests.web.pages import MARKUP, add_user, button, expect_no_sideways_scroll, link, simulate

# The brightness of each pixel of the cell under the map's cursor, over white.
GREYS = """cursor => {
    const map = cursor.parentElement.querySelector("canvas").getContext("2d");
    const { data } = map.getImageData(cursor.offsetLeft, cursor.offsetTop, cursor.offsetWidth, cursor.offsetHeight);
    return Array.from({ length: data.length / 4 }, (_, pixel) => {
        const [red, green, blue, alpha] = data.slice(4 * pixel, 4 * pixel + 4);
        return 255 - ((255 - (0.3 * red + 0.59 * green + 0.11 * blue)) * alpha) / 255;
    });
}"""
# Within one frame, where real presses would each have the page painted.
STEP_RIGHT = """async (cursor, steps) => {
    while (steps--) await cursor.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
}"""


@pytest.fixture(scope="module")
def servers(spawn_for_module, hub):
    simulate(spawn_for_module, hub, 2, gpus=4)
    return {server["name"]: server for server in hub.servers()}


@pytest.fixture
def fleet(hub, servers):
    yield servers
    for container in hub.api.get("/containers").json()["items"]:
        hub.api.delete(f"/containers/{container['id']}").raise_for_status()
    wait_until(lambda: hub.api.get("/overview").json()["gpu_counts"]["free"] == 8)


@pytest.fixture
def show(page, visit):
    """show(overview) opens the page on a made-up fleet, or changes the fleet under the open page."""
    latest = []
    page.set_viewport_size({"width": 1440, "height": 900})
    page.route("**/api/v1/overview", lambda route: route.fulfill(json=latest[-1]))

    def show(overview):
        latest.append(overview)
        if len(latest) == 1:
            visit("/")

    return show


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def cursor(page):
    return card(page, "GPU map").get_by_role("link", name=re.compile(r"· GPU \d+: "))


def run(hub, token, **fields):
    answer = hub.api.post(
        "/containers", json={"image": "busybox", **fields}, headers={"Authorization": f"Bearer {token}"}
    )
    return answer.raise_for_status().json()


def test_an_empty_hub_leads_to_adding_a_server(page, show):
    show(overview_of([["free"]], server_count=0, map=[]))
    button(page, "Add server").click()
    expect(page.get_by_role("dialog")).to_contain_text("GPUYARD_JOIN_TOKEN")


def test_start_on_a_free_model_asks_for_that_model(page, hub, visit, fleet):
    visit("/")
    expect(card(page, "What is broken")).to_contain_text("Nothing is broken")
    expect(card(page, "Free now")).to_contain_text("8of 8")
    card(page, "Free now").get_by_role("button", name="Start on A100").click()
    page.get_by_label("Image", exact=True).fill("busybox")
    page.get_by_label("Name", exact=True).fill("from-the-overview")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="from-the-overview")).to_be_visible()
    [container] = hub.api.get("/containers").json()["items"]
    assert container["gpu_models"] == [fleet["sim-001"]["gpus"][0]["name"]]

    link(page, "Overview").click()
    expect(card(page, "Free now")).to_contain_text("7of 8")
    expect(card(page, "Who holds what").get_by_role("listitem")).to_have_text([re.compile("admin.*1 GPU$")])


def test_a_free_mig_instance_opens_the_form_on_its_profile(page, show):
    show(overview_of([["mig"]], free_mig=[{"profile": "1g.10gb", "count": 7}]))
    card(page, "Free now").get_by_role("button", name="1g.10gb").click()
    expect(page.get_by_role("dialog")).to_contain_text("1g.10gb")


def test_idle_and_outside_work_are_named(page, show):
    work = {"kind": "container", "id": "c1", "name": "notebook", "owner": "student-01", "gpus": 2, "idle_s": 3 * 3600}
    idle = [{**work, "server_id": "id-1", "server_name": "gpu-0001"}]
    holders = [{"name": None, "outside": True, "gpus": 1, "servers": ["gpu-0001"]}]
    show(overview_of([["idle", "idle", "outside"]], idle=idle, idle_count=1, holders=holders))
    expect(card(page, "Allocated but idle")).to_contain_text("notebookstudent-012 GPUsgpu-0001idle for 3 h")
    expect(link(page, "notebook")).to_have_attribute("href", "/containers/c1")
    expect(card(page, "Who holds what")).to_contain_text("Unknown useroutside")


def test_a_member_sees_their_own_work_first_and_a_viewer_gets_no_dead_ends(page, hub, visit, fleet):
    own, other = add_user(hub, "member1", "member"), add_user(hub, "member2", "member")
    run(hub, own, name="thesis", gpus=4)
    run(hub, other, name="sweep", gpus=4)
    run(hub, other, name=MARKUP, gpus=2, wait=True)
    visit("/", own)
    expect(page.get_by_role("heading", level=2).first).to_have_text("Your work")
    expect(card(page, "Your work").get_by_role("listitem")).to_have_text([re.compile("thesis.*Running.*4 GPUs")])
    expect(card(page, "Free for you to start now").get_by_role("button")).to_have_text(["Queue"])
    expect(card(page, "Who is waiting")).to_contain_text(f"{MARKUP}member2")
    expect(card(page, "Who is waiting").get_by_role("listitem").get_by_role("link")).to_have_count(0)
    button(page, "Submit task").click()
    expect(page.get_by_role("dialog").get_by_label("Command", exact=True)).to_be_visible()
    button(page.get_by_role("dialog"), "Cancel").click()

    visit("/", add_user(hub, "viewer1", "viewer"))
    expect(card(page, "Free now")).to_contain_text("0of 8")
    expect(page.get_by_role("button", name=re.compile("Start|Queue|Inject|Submit"))).to_have_count(0)


def test_a_notice_reaches_its_owner_on_any_page_and_stays_dismissed(page, hub, visit, fleet):
    token = add_user(hub, "member3", "member")
    server = f"/servers/{run(hub, token, name='long-job')['assigned_server_id']}"
    visit("/log", token)
    expect(button(page, "member3")).to_be_visible()
    notices = page.get_by_role("complementary", name="Notices about your work").get_by_role("article")
    hub.api.put(f"{server}/maintenance", json={"state": "draining", "note": MARKUP}).raise_for_status()
    try:
        expect(notices).to_contain_text([MARKUP])
        expect(link(notices, "long-job")).to_be_visible()
        button(notices, "Dismiss").click()
        expect(notices).to_have_count(0)
        assert hub.api.get("/notices", headers={"Authorization": f"Bearer {token}"}).json()["items"] == []
    finally:
        hub.api.put(f"{server}/maintenance", json={"state": "open"}).raise_for_status()


def test_the_pointer_and_the_keyboard_both_lead_from_a_cell_to_its_server(page, visit, fleet):
    visit("/")
    cursor(page).focus()
    for key in ("End", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.get_by_role("tooltip")).to_contain_text(re.compile("sim-002 · GPU 3A100.*Free"))
    cell = cursor(page).bounding_box()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("sim-002")

    page.go_back()
    expect(cursor(page)).to_have_accessible_name("sim-001 · GPU 1: Free")
    page.mouse.move(cell["x"] + 5, cell["y"] + 5)
    expect(page.get_by_role("tooltip")).to_contain_text("sim-002 · GPU 3")
    page.mouse.click(cell["x"] + 5, cell["y"] + 5)
    expect(page.get_by_role("heading", level=1)).to_have_text("sim-002")


@pytest.mark.parametrize("gpus", [1, 60, 800, 8000])
def test_every_answer_and_the_last_gpu_are_in_the_first_screen(page, show, gpus):
    rows = busy_rows(gpus)
    rows[-1][-1] = "broken"
    show(overview_of(rows))
    cursor(page).press("End")
    expect(cursor(page)).to_have_accessible_name(f"gpu-{len(rows):04} · GPU {len(rows[-1])}: Broken")
    expect(button(page, "Broken 1")).to_be_in_viewport()
    for title in ("Free now", "What is broken", "Who holds what", "Allocated but idle", "Who is waiting"):
        expect(page.get_by_role("heading", name=title)).to_be_in_viewport()
    assert page.evaluate("scrollY") == 0

    page.set_viewport_size({"width": 390, "height": 844})
    expect_no_sideways_scroll(page)


@pytest.mark.parametrize("others", [0, 7928])
def test_every_state_looks_different_without_colour(page, show, others):
    show(overview_of([[state] * 8 for state in STATES] + busy_rows(others)))
    looks = {}
    for state in STATES:
        cursor(page).evaluate(STEP_RIGHT, 8 if looks else 3)
        expect(cursor(page)).to_have_accessible_name(re.compile(f"GPU 4: {state}", re.IGNORECASE))
        looks[state] = cursor(page).evaluate(GREYS)
    for one, other in itertools.combinations(STATES, 2):
        clearly_apart = [abs(a - b) > 50 for a, b in zip(looks[one], looks[other], strict=True)]
        assert sum(clearly_apart) / len(clearly_apart) > 0.03, (one, other)


def test_a_lost_rack_is_one_entry_and_moves_nothing_on_the_page(page, show):
    def places():
        return [part.bounding_box() for part in [cursor(page), *page.locator(".overview section").all()]]

    show(overview_of(busy_rows(800)))
    cursor(page).press("End")
    expect(cursor(page)).to_have_accessible_name(re.compile("^gpu-0100 · GPU 8"))
    before = places()
    show(overview_of([["offline"] * 8] * 40 + busy_rows(480, seed=2)))
    entry = card(page, "What is broken").get_by_role("listitem")
    expect(entry).to_have_count(1)
    assert places() == before
    expect(cursor(page)).to_be_focused()
    button(entry, "and 34 more").click()
    expect(entry.get_by_role("link")).to_have_count(40)
