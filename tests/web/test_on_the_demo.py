"""What needs a hub with something of everything. These tests share one demo, which is dear to start."""

import re
from collections import Counter
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.lab import GPUYARD, wait_until
from tests.web import access, tour
from tests.web.pages import button, cell, row

# The fault, its server, the kind of its trouble, and a word that its cause must hold.
GPU_FAULTS = [
    ("lost-gpu", "h200-01", "gpu-fault", "lost|bus"),
    ("hang", "h200-01", "gpu-fault", "answer|respon"),
    ("xid-79", "h100-01", "gpu-fault", "Xid 79"),
    ("ecc", "a100-02", "gpu-fault", "ECC|uncorrectable"),
]
SERVER_FAULTS = [
    ("full-disk", "l40s-01", "disk", "full"),
    ("driver-mismatch", "a5000-01", "driver-mismatch", "driver"),
    ("cut-network", "t4-01", "offline", "does not answer"),  # last, since it ends by itself
]


@pytest.fixture(scope="module")
def hub(spawn_for_module, tmp_path_factory, port):
    demo = spawn_for_module([*GPUYARD, "up", "--demo", "--port", port, "--data", tmp_path_factory.mktemp("demo")])
    url, token = tour.await_demo(demo)
    with tour.client(url, token) as api:
        yield SimpleNamespace(url=url, api=api)


def test_no_page_or_tab_has_a_serious_fault_or_needs_a_mouse(page, hub, visit):
    routes = re.findall(r'<Route\s+(?:index|path="([^"]+)")', (tour.WEB / "src/app/pages.tsx").read_text())
    addresses = tour.addresses(hub.api)
    assert sorted(tour.PAGES[name][0] for name in addresses) == sorted(routes)
    found = {}

    def check(name, scope):
        tour.await_drawing(page)
        found[name] = access.axe_faults(page, scope) + access.keyboard_faults(page, scope)

    page.set_viewport_size({"width": 1440, "height": 600})  # a table's further rows are more of the same
    visit("/nowhere")
    # A change of theme costs as much as a page, so each theme has every other page.
    for theme, names in (("light", list(addresses)[::2]), ("dark", list(addresses)[1::2])):
        page.emulate_media(color_scheme=theme)
        expect(page.locator("html")).to_have_attribute("data-theme", theme)
        for name in names:
            page.evaluate(tour.FOLLOW, addresses[name])
            tour.await_drawing(page)
            expect(page.locator(".top-bar [aria-current=page]")).to_have_count(0 if name == "no-such-page" else 1)
            for key in tour.tabs(page) or [""]:
                tour.open_tab(page, key)
                check(f"{name}.{key}", "html" if name == names[-1] else "main")
    page.evaluate(tour.SIGN_OUT)
    check("sign-in", "html")
    assert len(found) > 2 * len(routes)
    assert {name: faults for name, faults in found.items() if faults} == {}


def test_keys_skip_the_navigation_read_the_charts_and_book_a_day(page, visit):
    visit("/")
    expect(page).to_have_title("Overview · gpuyard")
    expect(page.get_by_role("link", name="servers online")).to_be_visible()  # the title comes before the hub's answer
    page.get_by_role("link", name="gpuyard").press("Shift+Tab")
    expect(button(page, "Skip to the page")).to_be_in_viewport()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(page.locator("main :focus")).to_contain_text("servers online")

    for address, chart in (("/", ".chart"), ("/log?tab=usage", ".day-chart")):
        page.evaluate(tour.FOLLOW, address)
        page.keyboard.press("End")  # charts rest while off screen
        figure = page.locator(chart).first
        figure.get_by_role("img").press("Home")
        first = figure.locator("time").inner_text()
        assert address != "/" or page.get_by_role("radio", name="7 d").is_checked(), "the demo's week shows unasked"
        page.keyboard.press("ArrowRight")
        expect(figure.locator("time")).not_to_have_text(first)

    page.evaluate(tour.FOLLOW, "/tasks?tab=calendar")
    book = page.get_by_role("button", name=re.compile("^Book on")).last
    book.press("Enter")
    expect(page.get_by_role("dialog").locator(":focus")).to_be_visible()
    assert access.axe_faults(page, ".ant-modal") + access.dialog_faults(page, book) == []


def test_a_task_on_two_servers_names_both_and_is_measured_by_the_fuller(page, hub, visit):
    def ended():
        return hub.api.get("/tasks", params={"name": "two-server-test", "state": "succeeded"}).json()["items"]

    [task] = wait_until(ended, timeout_s=90)
    for run, (used_gib, given_gib) in zip(task["runs"], [(60, 80), (90, 140)], strict=True):
        figures = {"cpus": 1, "memory_mib": 1024, "gpu_percent": 50, "gpu_memory_mib": used_gib * 1024}
        run["used"] = {"mean": figures, "peak": figures, "busy_gpus": 1}
        run["given"] = figures | {"gpu_memory_mib": given_gib * 1024}
    page.route(f"**/api/v1/tasks/{task['id']}", lambda route: route.fulfill(json=task))
    visit(f"/tasks/{task['id']}")
    expect(page.get_by_role("link", name=re.compile("^h.00-01$"))).to_have_count(2)
    expect(page.get_by_role("region", name="What it used")).to_contain_text("60 GiB of 80 GiB")
    page.evaluate(tour.FOLLOW, "/tasks")
    expect(cell(row(page, "two-server-test"), "Server")).to_have_text(f"{task['server_name']}+1")


def test_each_fault_shows_with_its_cure_gives_one_alert_and_is_avoided(page, hub, visit):
    api = hub.api

    def get(path):
        return api.get(path).raise_for_status().json()

    def troubles_at(server, uuid):
        return [t for t in get("/overview")["troubles"] if (t["server_name"], t["gpu_uuid"]) == (server, uuid)]

    visit("/")
    broken = page.get_by_role("region", name="What is broken").get_by_role("listitem")
    expect(broken).to_contain_text(["v100-01"])
    servers = {server["name"]: server for server in get("/servers")["items"]}
    free = {name: [gpu for gpu in s["gpus"] if gpu["availability"] == "free"] for name, s in servers.items()}

    injected, shunned = [], set()
    for fault, name, kind, word in GPU_FAULTS + SERVER_FAULTS:
        hit = [free[name].pop()] if kind == "gpu-fault" else free.pop(name)
        assert hit, f"{name} has no free GPU that new work would have to avoid"
        uuid, place = (hit[0]["uuid"], f"{name} · GPU {hit[0]['ordinal']}") if kind == "gpu-fault" else (None, name)
        api.put(f"/servers/{servers[name]['id']}/drills", json={"fault": fault, "gpu_uuid": uuid}).raise_for_status()
        injected.append((name, kind, uuid))
        shunned |= {gpu["uuid"] for gpu in hit}

        entry = broken.filter(has=page.get_by_role("link", name=place, exact=True))
        expect(entry).to_contain_text(re.compile(word, re.IGNORECASE))
        expect(entry.get_by_role("button", name="Copy")).to_be_in_viewport()
        [trouble] = troubles_at(name, uuid)
        assert trouble["kind"] == kind
        expect(entry).to_contain_text(trouble["cure"])
        expect(entry.locator("code")).to_have_text(trouble["command"])

    placed = set()
    small = {"image": "busybox", "cpus": 0.1, "memory_mib": 64, "home": False}
    while (answer := api.post("/containers", json=small)).is_success:
        placed |= set(answer.json()["gpu_uuids"])
    assert answer.status_code == 409
    assert placed.isdisjoint(shunned)
    assert placed == {gpu["uuid"] for gpus in free.values() for gpu in gpus}  # the neighbours go on

    def alerts():
        return Counter((a["server_name"], a["kind"], a["gpu_uuid"]) for a in get("/alerts")["items"])

    wait_until(lambda: set(injected) <= set(alerts()), "an alert for each fault")
    assert alerts() == Counter([*injected, ("v100-01", "offline", None)])
    expect(page.get_by_role("button", name=re.compile(r"Alerts: \d+ open"))).to_be_visible()
