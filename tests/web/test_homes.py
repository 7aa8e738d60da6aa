import re

from playwright.sync_api import expect

from gpuyard.protocol.mounts import Storage
from tests.classes.school import add_server
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.web.pages import button, cell, link, row, simulate, start_container


def test_a_refused_start_offers_the_move_and_then_runs_with_its_home(spawn_for_module, hub, page, visit):
    simulate(spawn_for_module, hub, servers=2, gpus=1)
    first, second = hub.servers()
    ok(hub.admin.patch("/settings/homes", json={"small_home_mib": 0}))
    hub.await_state(hub.run(command=["sleep", "0"], gpus=0, server_id=first["id"]), "stopped")
    hub.run(home=False, server_id=first["id"])

    visit("/containers")
    dialog = start_container(page, {"Image": "busybox"})
    button(dialog, f"Move home to {second['name']}").click()
    expect(page.get_by_role("main").get_by_text("/home/admin")).to_be_visible()

    hub.user("user1")
    add_server(hub, "reinstalled", 1, Storage(local_homes=("user1",))).answers["make-home"] = lambda _: None
    wait_until(lambda: ok(hub.admin.get("/homes/user1"))["unrecorded_on"])
    link(page, "Settings").click()
    link(page, "Homes").click()
    expect(cell(row(page, "admin"), "Home is on")).to_have_text(second["name"])
    button(row(page, "admin"), "Measure size").click()
    expect(cell(row(page, "admin"), "In the home")).to_have_text(re.compile(r"^\d+ KiB$"))
    expect(cell(row(page, "user1"), "In the home")).to_have_text("\N{EN DASH}")

    button(row(page, "user1"), "Accept").click()
    dialog.get_by_label("Home is on").click()
    page.get_by_title("reinstalled", exact=True).click()
    button(dialog, "Accept").click()
    expect(cell(row(page, "user1"), "Home is on")).to_have_text("reinstalled")
