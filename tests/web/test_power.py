"""Power from the page, through real BMC simulators."""

import pytest
from playwright.sync_api import expect

from tests.lab.bmc import PASSWORD, USERNAME, IpmiSimulator, RedfishSimulator
from tests.web.pages import MARKUP, add_user, button, row, simulate


@pytest.fixture(scope="module", autouse=True)
def ids(spawn_for_module, hub):
    simulate(spawn_for_module, hub, servers=4, gpus=1)
    return {server["name"]: server["id"] for server in hub.servers()}


def choose(page, scope, action):
    button(scope, "Power").click()
    page.get_by_role("menuitem", name=action).filter(visible=True).click()
    return page.get_by_role("dialog")


@pytest.mark.parametrize(
    ("name", "protocol", "simulator"), [("sim-001", "IPMI", IpmiSimulator), ("sim-002", "Redfish", RedfishSimulator)]
)
def test_a_bmc_is_set_up_and_its_server_switched_off_and_on(
    page, visit, ids, spawn, tmp_path, name, protocol, simulator
):
    bmc = simulator(spawn, tmp_path / "bmc")
    visit(f"/servers/{ids[name]}?tab=power")
    button(page.get_by_role("region", name="BMC"), "Set up").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label(protocol, exact=True).check()
    for label, text in {"Address": "127.0.0.1", "Port": str(bmc.port), "Username": USERNAME, "Password": "no"}.items():
        dialog.get_by_label(label, exact=True).fill(text)
    button(dialog, "Test").click()
    expect(dialog.get_by_role("alert")).to_contain_text("The BMC refused the login")
    dialog.get_by_label("Password", exact=True).fill(PASSWORD)
    dialog.get_by_role("button", name="Test").click()
    expect(dialog.get_by_role("alert")).to_have_text("The BMC answers, and the server is on.")
    button(dialog, "Save").click()
    expect(page.get_by_role("region", name="BMC")).to_contain_text("Powered on")

    header, latest = page.locator(".page-header"), page.get_by_label("Recent power operations").locator("li").first
    expect(choose(page, header, "Power Off")).to_contain_text(f"through its BMC ({protocol})")
    button(dialog, "Power Off").click()
    expect(latest).to_contain_text("It is powered off.")
    expect(header).to_contain_text("Powered off")
    assert not bmc.is_on()

    button(choose(page, header, "Power On"), "Power On").click()
    expect(latest).to_contain_text("It is powered on.")
    assert bmc.is_on()
    assert bmc.commands() in (["shutdown 1", "power 1"], ["GracefulShutdown", "On"])


def test_the_confirmation_names_the_work_warns_and_waits_for_a_drain_that_can_be_cancelled(page, hub, visit, ids):
    hub.api.post(
        "/containers", json={"name": MARKUP, "image": "busybox", "server_id": ids["sim-003"]}
    ).raise_for_status()
    visit("/servers")
    server = row(page, "sim-003")
    dialog = choose(page, server, "Power Off")
    expect(dialog).to_contain_text(MARKUP)
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing could switch sim-003 on again")
    expect(button(dialog, "Cancel")).to_be_focused()
    expect(dialog.get_by_role("checkbox")).to_have_count(0)
    button(dialog, "Power Off when drained").click()
    expect(server).to_contain_text("Draining")

    choose(page, server, "Cancel the operation")
    expect(server).not_to_contain_text("Draining")
    assert hub.api.get("/power-operations").json()["items"][0]["state"] == "cancelled"


def test_an_action_that_nothing_can_carry_out_says_why(page, visit):
    visit("/servers")
    power = button(row(page, "sim-004"), "Power")
    for key, focused in [("Escape", power), ("Enter", button(page.get_by_role("dialog"), "Cancel"))]:
        power.press("Enter")
        expect(page.get_by_role("menuitem", name="Power Off")).to_be_focused()
        page.keyboard.press(key)
        expect(focused).to_be_focused()
    button(page.get_by_role("dialog"), "Power Off").click()
    expect(row(page, "sim-004")).to_contain_text("Powered off")
    power.click()
    item = page.get_by_role("menuitem", name="Power On")
    expect(item).to_be_disabled()
    expect(item).to_contain_text("Needs a BMC or Wake-on-LAN.")


def test_a_member_is_offered_no_power_control(page, hub, visit):
    visit("/servers", add_user(hub, "member1", "member"))
    expect(row(page, "sim-003")).to_be_visible()
    expect(button(page, "Power")).to_have_count(0)
