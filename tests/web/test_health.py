"""Health, maintenance and drills on the Server pages. Scripted agents say what is wrong."""

import re

import pytest
from playwright.sync_api import expect

from gpuyard.gpu.errors import DriverMismatch
from gpuyard.gpu.reading import GpuFault
from gpuyard.protocol.facts import Problem
from gpuyard.protocol.health import Disk, DiskUser, Finding
from gpuyard.protocol.link import Checkup
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.web.pages import MARKUP, add_user, button, cell, expect_hue, expect_no_sideways_scroll, link, row, simulate

XID_79 = GpuFault(code="xid-79", cause="Xid 79: it fell off the bus.", cure="Reboot the server.", command="sudo reboot")
DISK_FULL = Finding(
    check="disk",
    code="disk-full",
    verdict="fault",
    detail="/var/lib/docker is 95% full.",
    cure="Clear unused images.",
    command="docker system df",
    blocks="all-work",
)
NO_LIVE_RESTORE = Finding(
    check="live-restore",
    code="live-restore-off",
    verdict="warning",
    detail="Restarting Docker stops every container.",
    cure="Turn live-restore on.",
    command="sudo systemctl reload docker",
)


@pytest.fixture
def hub(new_hub):
    return new_hub


def status(page, name="gpu-01"):
    return cell(row(page, name), "Status").get_by_text("Online")


def gpu_row(page, ordinal):
    return page.locator(f"tbody[data-index='{ordinal - 1}']")


def test_a_bad_gpu_keeps_its_row_says_what_to_do_and_its_server_is_not_green(page, hub, visit):
    server = hub.server()
    visit("/servers?compact=1")
    expect_hue(status(page), "green")

    server.set_gpu(1, health="faulty", fault=XID_79)
    expect(row(page, "gpu-01")).to_contain_text(f"GPU 2{XID_79.cause}")
    expect_hue(status(page), "orange")
    button(page, "What to do").click()
    expect(row(page, "gpu-01")).to_contain_text(XID_79.cure)

    link(page, "View").click()
    for text in ["Faulty", XID_79.cause, XID_79.cure]:
        expect(gpu_row(page, 2).get_by_text(text)).to_be_visible()
    expect(gpu_row(page, 1)).to_contain_text("Free")
    expect(button(page, "Forget this GPU")).to_have_count(0)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button(gpu_row(page, 2), "Copy").click()
    expect(button(page, "Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == XID_79.command


def test_a_gpu_shows_its_holder_its_warnings_and_its_throttling(page, hub, visit):
    server = hub.server(gpus=1)
    hub.running(server, hub.user("member1"))
    warning = GpuFault(code="remap-pending", cause="A memory row waits to be remapped.", cure="Reset it when idle.")
    server.set_gpu(0, warnings=(warning,), throttles=("thermal", "power"), temperature_c=91)
    visit(f"/servers/{server.id}")
    for text in ["member1", warning.cause, "Heat throttled", "Power throttled", "Check its fans"]:
        expect(gpu_row(page, 1)).to_contain_text(text)


def test_a_broken_driver_is_told_once_and_not_for_each_gpu(page, hub, visit):
    server = hub.server(gpus=4)
    server.gpus, server.gpu_problem = [], Problem(code=DriverMismatch.code, detail=str(DriverMismatch()))
    visit("/servers")
    expect(page.get_by_text("Lost", exact=True)).to_have_count(4)
    expect(page.get_by_text(str(DriverMismatch()))).to_have_count(1)


def test_a_gpu_that_is_gone_can_be_forgotten(page, hub, visit):
    server = hub.server()
    server.gpus = server.gpus[:1]
    visit(f"/servers/{server.id}")
    button(gpu_row(page, 2), "Forget this GPU").click()
    button(page.get_by_role("dialog"), "Forget").click()
    expect(gpu_row(page, 2)).to_have_count(0)
    assert len(hub.row(server)["gpus"]) == 1


def test_a_full_disk_says_who_fills_it_until_a_new_check_passes(page, hub, visit):
    server = hub.server()
    user = DiskUser(kind="container", name=MARKUP, size_bytes=700 * 10**9, owner="member1")
    disk = Disk(path="/var/lib/docker", used_bytes=950 * 10**9, free_bytes=50 * 10**9, users=(user,))
    server.send(Checkup(findings=(NO_LIVE_RESTORE, DISK_FULL), disks=(disk,)))
    visit(f"/servers/{server.id}")
    expect(page.get_by_text("It takes no new work.")).to_be_visible()
    expect(page.get_by_role("tab", name="Health").get_by_label("With a problem")).to_be_visible()
    link(page, "See who and what fills it").click()
    page.reload()
    users = page.get_by_role("table", name="What fills /var/lib/docker")
    expect(users.get_by_role("cell")).to_have_text([MARKUP, "Container", "member1", "651.9 GiB"])
    findings = page.get_by_role("list", name="Checks").get_by_role("listitem")
    expect(findings).to_contain_text([DISK_FULL.command, NO_LIVE_RESTORE.command, "The clock agrees"])
    expect(page.get_by_role("link", name="See its Docker images")).to_have_attribute("href", re.compile("view=images"))
    expect(button(page, "Clear Docker Image")).to_be_enabled()
    expect(page.get_by_role("main").get_by_text(DISK_FULL.detail)).to_have_count(1)
    link(page, "See its Docker images").click()
    expect(page.locator(".server-disk")).to_have_text("Disk usage95.00%")
    page.go_back()

    server.answers["run-checks"] = lambda _: Checkup(findings=())
    button(page, "Check again").click()
    expect(findings).to_have_count(1)
    expect(page.get_by_text("It takes no new work.")).to_have_count(0)
    expect_hue(page.get_by_text("Online", exact=True), "green")


def test_the_add_server_dialog_shows_what_the_newcomer_must_mend(page, hub, visit):
    visit("/servers")
    button(page, "Add server").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Waiting for the server")
    hub.server().send(Checkup(findings=(NO_LIVE_RESTORE,)))
    expect(dialog.get_by_role("listitem")).to_contain_text([NO_LIVE_RESTORE.command])


def test_everyone_sees_a_cordon_and_its_note_and_only_an_admin_reopens(page, hub, visit):
    server = hub.server()
    visit(f"/servers/{server.id}")
    button(page, "Maintenance").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox").fill(MARKUP)
    button(dialog, "Cordon").click()
    expect(gpu_row(page, 1)).to_contain_text("Cordoned")

    visit("/servers?status=maintenance", add_user(hub, "viewer1", "viewer"))
    expect(row(page, "gpu-01").locator("q")).to_have_text(MARKUP)
    expect_hue(status(page), "orange")
    link(page, "View").click()
    expect(gpu_row(page, 1)).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Maintenance|Reopen|Power"))).to_have_count(0)

    visit("/servers")
    button(page, "Reopen").click()
    button(dialog, "Reopen").click()
    expect(row(page, "gpu-01")).to_contain_text("2/2 free")
    assert hub.row(server)["maintenance"] is None


def test_draining_one_gpu_names_its_container_alone_and_keeps_its_deadline(page, hub, visit):
    server = hub.server()
    containers = [hub.running(server, name=name) for name in ("first", "second")]
    doomed = next(each for each in containers if each["gpu_uuids"] == [server.gpus[1].uuid])
    visit(f"/servers/{server.id}")
    dialog = page.get_by_role("dialog")

    def maintenance():
        expect(dialog).to_have_count(0)
        return hub.row(server)["gpus"][1]["maintenance"]

    def choose(grace):
        dialog.get_by_role("combobox").click()
        page.get_by_title(grace).click()

    button(page, "Maintenance of GPU 2 of gpu-01").click()
    dialog.get_by_text("Draining").click()
    choose("Stop them in 1 hour")
    expect(dialog).to_contain_text("This work will be stopped.")
    expect(dialog.get_by_role("listitem")).to_have_text([f"{doomed['name']}admin"])
    button(dialog, "Drain").click()
    expect(gpu_row(page, 2)).to_contain_text("is stopped at")
    stop_at = maintenance()["stop_at"]

    button(page, "Maintenance of GPU 2 of gpu-01").click()
    dialog.get_by_role("textbox").fill("New fan")
    button(dialog, "Save").click()
    assert maintenance().items() >= {"stop_at": stop_at, "note": "New fan"}.items()

    button(page, "Maintenance of GPU 2 of gpu-01").click()
    choose("Stop them now")
    button(dialog, "Save").click()
    server.tell(server.order(doomed, "stopped"), "exited", exit_code=143)
    expect(gpu_row(page, 2)).to_contain_text("Drained")
    assert sorted(each["state"] for each in ok(hub.admin.get("/containers"))["items"]) == ["running", "stopped"]


def test_a_selection_holds_only_the_servers_that_are_shown(page, hub, visit):
    for name in ("gpu-01", "gpu-02", "spare"):
        hub.server(name)
    visit("/servers")
    bar = page.get_by_role("region", name="Selected servers")
    page.get_by_label("Select all").check()
    page.get_by_label("Select gpu-02").uncheck()
    expect(bar).to_contain_text("2 servers selected")
    expect(button(bar, "Power")).to_be_visible()
    page.get_by_role("searchbox").fill("gpu-")
    expect(bar).to_contain_text("1 server selected")
    button(bar, "Deselect").click()
    expect(bar).to_have_count(0)
    expect(button(page, "Inject a fault")).to_have_count(0)


def test_a_fault_is_injected_into_a_simulated_server_and_ended(page, hub, visit, spawn):
    simulate(spawn, hub, 1, gpus=2)
    visit("/servers")
    button(page, "Inject a fault").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("GPU", exact=True).click()
    page.get_by_title("GPU 2", exact=True).click()
    drill = dialog.get_by_role("listitem").filter(has_text="Lost GPU")
    button(drill, "Inject").click()
    expect(drill).to_contain_text("Under way")
    expect(row(page, "sim-001")).to_contain_text("GPU 2The driver has lost this GPU.")
    button(drill, "End on GPU 2").click()
    expect(row(page, "sim-001")).to_contain_text("2/2 free")


def test_no_tab_of_a_failing_server_scrolls_sideways_on_a_phone(page, hub, visit):
    server = hub.server()
    server.set_gpu(1, health="faulty", fault=XID_79)
    server.send(Checkup(findings=(DISK_FULL,)))
    wait_until(lambda: len(hub.row(server)["troubles"]) == 2)
    page.set_viewport_size({"width": 390, "height": 844})
    for name, text in {"gpus": XID_79.cure, "health": DISK_FULL.cure, "mig": "MIG needs", "history": "Whole"}.items():
        visit(f"/servers/{server.id}?tab={name}")
        expect(page.get_by_role("tabpanel").get_by_text(text)).to_be_visible()
        expect_no_sideways_scroll(page)
