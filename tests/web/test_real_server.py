"""Two real agents on two real Docker Engines, reading GPUs from the test driver."""

import contextlib
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.lab import BUSYBOX, GPUYARD, Engine, wait_until
from tests.lab.nvml import FakeDriver
from tests.web.pages import (
    MARKUP,
    add_user,
    button,
    cell,
    expect_hue,
    link,
    row,
    start_container,
)

NO_PERMISSION = 4


@pytest.fixture(scope="module")
def servers(hub, spawn_for_module, tmp_path_factory):
    with contextlib.ExitStack() as stack:
        made = {}
        for name in ["gpu-01", "gpu-02"]:
            folder = tmp_path_factory.mktemp(name)
            engine = stack.enter_context(Engine())
            engine.namespace.reach(hub.port)
            driver = FakeDriver(folder / "driver", gpus=2, board="A10")
            argv = [*GPUYARD, "agent", "--hub", hub.url, "--data", folder / "agent", "--name", name]
            agent = spawn_for_module(engine.wrap(argv), env={**driver.env, "GPUYARD_JOIN_TOKEN": hub.invite()["token"]})
            stack.callback(agent.stop)
            made[name] = SimpleNamespace(engine=engine, driver=driver, agent=agent)
        wait_until(lambda: [server["status"] for server in hub.servers()] == ["online", "online"])
        for server in hub.servers():
            made[server["name"]].id = server["id"]
        yield made


def gpu_cells(page, server, ordinal):
    """Ordinal, model, state, containers, total, used, free and usage."""
    return row(page, server).locator(".small-table > tbody > tr").nth(ordinal - 1).get_by_role("cell")


def test_the_gpu_view_gives_memory_in_gb_and_its_percentage(page, visit, servers):
    visit("/servers")
    servers["gpu-02"].driver.set(1, memory_used_mib=512)
    cells = gpu_cells(page, "gpu-02", 2)
    expect(cells.nth(7)).to_have_text("2.25%")
    assert [cells.nth(column).inner_text() for column in (0, 3, 4, 5, 6)] == ["2", "0", "22.49", "0.50", "21.70"]


def test_figures_are_green_then_orange_from_70_and_red_from_80(page, visit, servers):
    server = servers["gpu-02"]
    visit(f"/servers/{server.id}")
    gpu = page.locator("tbody[data-index='0']")
    expect(cell(gpu, "GPU ID")).to_have_text(str(server.driver.minors[0]))
    expect(cell(gpu, "Driver")).to_have_text("550.54.15")
    expect(cell(gpu, "CUDA")).to_have_text("12.4")
    for level, used_mib, memory, colour in [
        (69, 15910, "15910 / 23028 (69.99%)", "green"),
        (70, 15913, "15913 / 23028 (70.00%)", "orange"),
        (79, 18183, "18183 / 23028 (79.99%)", "orange"),
        (80, 18186, "18186 / 23028 (80.00%)", "red"),
    ]:
        server.driver.set(0, gpu_percent=level, temperature_c=level, memory_used_mib=used_mib)
        for text in [f"{level}.00%", f"{level}°C", memory]:
            expect_hue(gpu.get_by_text(text, exact=True), colour)
    server.driver.set(0, gpu_percent=0, temperature_c=35, memory_used_mib=0)


def test_an_idle_gpu_is_a_green_0_and_what_cannot_be_read_is_red(page, visit, servers):
    server = servers["gpu-02"]
    visit(f"/servers/{server.id}")
    gpu = page.locator("tbody[data-index='1']")
    processes = cell(gpu, "Processes")
    for text in ("0", "GPU is idle"):
        expect_hue(processes.get_by_text(text, exact=True), "green")

    server.driver.set(1, temperature_c=None)
    server.driver.fail(1, "nvmlDeviceGetComputeRunningProcesses_v3", NO_PERMISSION)
    expect_hue(cell(gpu, "Temperature").get_by_text("unknown"), "red")
    expect_hue(processes.get_by_text("N/A"), "red")


def test_a_process_shows_its_command_as_text_and_only_to_an_admin(page, hub, visit, servers, spawn):
    server = servers["gpu-02"]
    process = spawn(["sh", "-c", "sleep 1000; true", MARKUP])
    server.driver.add_process(0, process.pid, memory_mib=700, name="/usr/bin/sh")
    visit(f"/servers/{server.id}")
    processes = page.get_by_role("table", name="Processes")
    expect(processes.get_by_role("cell")).to_have_text([str(process.pid), "C", "sh", "700 MiB", "root"])
    button(processes, "sh").hover()
    expect(page.get_by_role("tooltip")).to_contain_text(MARKUP)

    visit(f"/servers/{server.id}", add_user(hub, "member1", "member"))
    expect(button(page, "member1")).to_be_visible()
    button(processes, "sh").focus()
    expect(page.get_by_role("tooltip")).to_contain_text("/usr/bin/sh")
    expect(page.get_by_role("tooltip")).not_to_contain_text("sleep")
    server.driver.clear_processes(0)


def test_a_container_started_from_the_page_holds_its_own_gpu_and_is_counted(page, hub, visit, servers):
    visit("/servers")
    expect(gpu_cells(page, "gpu-01", 1).nth(3)).to_have_text("0")
    link(page, "Container").click()
    command = f'echo "{MARKUP} $NVIDIA_VISIBLE_DEVICES"; while sleep 0.3; do echo tick $((n += 1)); done'
    start_container(page, {"Image": BUSYBOX, "Name": "first", "Command": command})
    expect(page.get_by_text("Running", exact=True)).to_be_visible()
    [container] = hub.api.get("/containers").json()["items"]
    server = servers[container["server_name"]]
    [uuid] = container["gpu_uuids"]
    expect(page.get_by_text(uuid, exact=True)).to_be_visible()
    log = page.get_by_role("log")
    expect(log).to_contain_text("tick 7")
    assert log.inner_text().startswith(f"{MARKUP} {uuid}\n" + "".join(f"tick {n}\n" for n in range(1, 8)))

    link(page, "Server").click()
    count = gpu_cells(page, container["server_name"], server.driver.uuids.index(uuid) + 1).nth(3)
    expect(count).to_have_text("1")
    page.go_back()

    dialog = page.get_by_role("dialog")
    button(page, "Stop").click()
    button(dialog, "Stop").click()
    expect(page.get_by_text("Stopped", exact=True)).to_be_visible()
    button(page, "Start").click()
    button(dialog, "Start").click()
    expect(page.get_by_text("Running", exact=True)).to_be_visible()
    button(page, "Delete").click()
    expect(dialog).to_contain_text("Delete first?")
    button(dialog, "Delete").click()
    expect(page.get_by_text("No containers yet")).to_be_visible()
    assert server.engine.docker("ps", "--all", "--quiet") == ""


def test_clearing_images_shows_what_would_go_and_deletes_only_that(page, visit, servers):
    engine = servers["gpu-02"].engine
    engine.make_image("lab/unused:1")
    engine.docker("tag", "lab/unused:1", "lab/unused:2")
    engine.docker("create", BUSYBOX)
    visit("/servers?view=images&q=gpu-02")
    expect(page.get_by_role("cell", name="lab/unused", exact=True)).to_have_count(2)
    button(page, "Clear Docker Image").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("list").first.get_by_role("listitem")).to_have_text(["lab/unused:1", "lab/unused:2"])
    expect(dialog).to_contain_text(" MB")

    engine.make_image("lab/late:1")
    button(dialog, "Clear 2 images").click()
    expect(dialog).to_contain_text("Deleted 2 images")
    expect(page.get_by_role("cell", name="lab/unused", exact=True)).to_have_count(0)
    assert sorted(engine.docker("images", "--format={{.Repository}}:{{.Tag}}").split()) == [BUSYBOX, "lab/late:1"]


def test_a_server_that_loses_docker_says_so_on_its_row(page, visit, servers):
    visit("/servers?compact=1")
    servers["gpu-02"].engine.stop()
    expect(row(page, "gpu-02")).to_contain_text("Docker")
