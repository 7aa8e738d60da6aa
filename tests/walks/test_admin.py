"""An admin starts a hub, joins three servers, finds who holds a GPU, frees space and reboots a simulated server."""

import json
import re
import shlex

import pytest

from tests.lab import BUSYBOX, run, wait_until
from tests.lab.browser import expect
from tests.lab.jupyter import make_jupyter_image
from tests.walks.site import sign_in


@pytest.fixture
def busy(machine):
    """People have been using it by hand: one job in a container, and one in a shell. One GPU is free."""
    server = machine("gpu-01", gpus=3)
    engine, driver = server.engine, server.driver
    engine.docker("run", "--detach", "--name=old-training", f"--gpus=device={driver.uuids[0]}", BUSYBOX, "sleep", "600")
    driver.add_process(0, engine.inspect("old-training")["State"]["Pid"], memory_mib=20_000)
    job = server.start("setpriv", "--reuid=nobody", "sh", "-c", "echo begun; exec sleep 600")
    job.wait_for("begun")
    driver.add_process(1, job.pid, memory_mib=9000)
    return server


@pytest.fixture
def full(machine):
    """Docker has a small disk to itself, which old images have filled."""
    server = machine("gpu-02")
    server.engine.stop()
    run("mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", server.engine.folder / "data")
    server.engine.start()
    for tag in (1, 2):
        server.engine.make_image(f"lab/old:{tag}", {"weights": bytes(13 * 2**20)})
    return server


@pytest.fixture
def hub(busy, person):
    """No registry is in reach, so JupyterLab's image is put on a server by hand."""
    hub = busy.serve("hub")
    hub.admin = person().login(hub, "admin", hub.password)
    image = json.loads(hub.admin("templates", "--json"))[0]["image"]
    busy.engine.docker("tag", make_jupyter_image(busy.engine), image)
    return hub


def paste(line, server):
    """Both are the same machine underneath, so each needs a name and a folder of its own."""
    server.gpuyard(*shlex.split(line)[1:], "--name", server.folder.name, "--data", server.folder / "agent")


def simulate(line, server):
    server.gpuyard("sim", *shlex.split(line)[2:], "--servers", 1, "--idle")


def test_in_the_cli(hub, busy, full):
    admin = hub.admin

    def advised(command):
        """The words that follow `gpuyard`, once `top` advises that command."""
        return shlex.split(wait_until(lambda: re.search(rf"gpuyard ({command}.*)", admin("top")), timeout_s=90)[1])

    download = admin(*advised("servers add"), "--uses", 3).partition("|")[0]
    assert "--pinnedpubkey" in download
    assert "WHEEL_SHA256=" in run(*full.engine.wrap(shlex.split(download)))  # the script itself needs a package index
    line = re.search(r"gpuyard agent .*", admin.said)[0]
    paste(line, busy)
    assert "is running on gpu-01" in admin(*advised("run")) + admin.said
    assert "jupyter lab" in busy.engine.docker("ps", "--no-trunc")
    paste(line, full)
    simulate(line, busy)
    wait_until(lambda: "3/3 servers online" in admin("top"), timeout_s=90)
    assert "FIRST STEPS" not in admin("top")

    admin("run", "--template", "jupyterlab", "--server", "sim-001", "--no-home")
    gpus = admin("servers", "gpus")
    assert re.search(r"gpu-01 +1 .* outside \(old-training\)", gpus)
    assert re.search(r"gpu-01 +2 .* outside \(nobody\)", gpus)
    assert re.search(r"gpu-01 +3 .* allocated \(admin\)", gpus)

    assert "Deleted lab/old:1\nDeleted lab/old:2\n" in admin(*advised("servers clear-images"), "--yes")
    assert "BROKEN  nothing" in admin("top")

    admin("power", "reboot", "sim-001", fails=True)
    assert re.search(r"stops jupyterlab\S* of admin\n.*add --yes --stop-work", admin.said, re.DOTALL)
    assert "sim-001: It has rebooted." in admin("power", "reboot", "sim-001", "--yes", "--stop-work")
    assert busy.engine.inspect("old-training")["State"]["Running"]


def test_in_chromium(hub, busy, full, new_page):
    page = new_page()
    dialog, steps = page.get_by_role("dialog"), page.get_by_role("region", name="First steps")

    def press(name, within=page):
        within.get_by_role("button", name=name, exact=True).last.click()

    def go_to(name):
        page.get_by_role("navigation").get_by_role("link", name=name).first.click()

    def line_for_joining(*choices):
        for choice in ("Join only", *choices):
            dialog.get_by_text(choice).click()
        expect(dialog).to_contain_text("joins up to" if choices else "joins one server")
        return dialog.locator("code").first.inner_text()

    sign_in(page, hub.url, "admin", hub.password)
    press("Add server", steps)
    line = line_for_joining("Use the same line on several servers")
    paste(line, busy)
    expect(dialog).to_contain_text("gpu-01 has joined.")
    press("Close", dialog)
    press("Start JupyterLab", steps)
    press("Start", dialog)
    expect(page).to_have_title("JupyterLab", timeout=90_000)
    paste(line, full)
    simulate(line, busy)
    page.goto(hub.url)
    expect(page.get_by_text("3 of 3 servers online")).to_be_visible()
    expect(steps).to_have_count(0)

    holders = page.get_by_role("region", name="Who holds what").get_by_role("listitem")
    for name, server in (("old-training", "gpu-01"), ("nobody", "gpu-01"), ("admin", "gpu-01")):
        expect(holders.filter(has_text=name)).to_contain_text(server)

    broken = page.get_by_role("region", name="What is broken")
    press("Clear Docker Image", broken)
    press("Clear 2 images", dialog)
    expect(dialog).to_contain_text("Deleted 2 images")
    press("Close", dialog)
    expect(broken).to_contain_text("Nothing is broken")

    go_to("Container")
    page.get_by_role("link", name=re.compile("^jupyterlab")).click()
    page.get_by_role("tab", name="Terminal").click()
    expect(screen := page.locator(".xterm-rows")).to_contain_text(re.compile("[$#]"))
    page.locator(".xterm-helper-textarea").press_sequentially("echo $((6 * 7))nd\n")
    expect(screen).to_contain_text("42nd")

    hub.admin("run", "--template", "jupyterlab", "--server", "sim-001", "--no-home")  # work for the question to name
    go_to("Server")
    press("Power", page.get_by_role("row").filter(has=page.get_by_role("link", name="sim-001")))
    page.get_by_role("menuitem", name="Reboot").first.click()
    expect(dialog).to_contain_text("jupyterlab")
    dialog.get_by_role("radio", name=re.compile("^Now")).check()
    dialog.get_by_role("button", name="Reboot").click()
    page.get_by_role("link", name="sim-001").click()
    page.get_by_role("tab", name="Power").click()
    expect(page.get_by_text("It has rebooted.")).to_be_visible()
    assert busy.engine.inspect("old-training")["State"]["Running"]
