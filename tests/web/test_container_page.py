"""One container's page, with a scripted server, so that a pull lasts until it has been seen."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from gpuyard.protocol.calls import LogText
from gpuyard.protocol.link import Activities
from gpuyard.protocol.load import Activity, Load, LoadSeries, Sample
from gpuyard.protocol.workloads import PullProgress
from tests.hub.harness import ok
from tests.web.pages import button, link, row


@pytest.fixture
def hub(new_hub):
    return new_hub


def test_the_page_shows_the_pull_and_then_the_gpus_live_use_and_says_whose_work_would_stop(page, hub, visit):
    server = hub.server(gpus=1)
    server.answers["read-log"] = lambda _: LogText(text="".join(f"line {n}\n" for n in range(200)), cursor=None)
    order = server.order(hub.run(hub.user("member1"), name="tune"))
    server.tell(order, "pulling", pull=PullProgress(done_bytes=500_000_000, total_bytes=2_000_000_000))
    visit("/containers")
    expect(row(page, "tune")).to_contain_text("Pulling 500.0 MB of 2.00 GB")
    link(page, "tune").click()
    server.tell(order, "pulling", pull=PullProgress(done_bytes=1_500_000_000, total_bytes=2_000_000_000))
    expect(page.locator(".pull-panel")).to_have_text("Pulling 1.50 GB of 2.00 GB")

    server.tell(order, "running")
    gpus = page.get_by_role("list", name="GPUs")
    expect(gpus).to_contain_text(f"GPU 1NVIDIA A100-SXM4-40GB{server.gpus[0].uuid}")
    server.set_gpu(0, gpu_percent=63)
    expect(gpus).to_contain_text("Use63.00%")
    expect(page.get_by_text("Simulated")).to_have_count(0)
    expect(page.get_by_role("log")).to_contain_text("line 199")
    expect(page.get_by_role("log")).to_be_in_viewport(ratio=0.99)

    button(page, "Stop").click()
    expect(page.get_by_role("dialog")).to_contain_text("It belongs to member1.")
    button(page.get_by_role("dialog"), "Cancel").click()
    button(page, "Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("installed packages .* The home stays"))


def test_a_shares_page_charts_its_use_names_what_is_only_watched_and_keeps_it_running(page, hub, visit):
    server = hub.server(gpus=1)
    sample = Sample(at=datetime.now(UTC), load=Load(gpu_memory_mib=2048, cpus=0.5))
    server.answers["read-load"] = lambda _: LoadSeries(samples=(sample,), idle_s=7200)
    order = server.order(hub.running(server, gpu_memory_mib=8192))
    ok(hub.admin.patch("/settings/idle", json={"reclaim": True}))
    server.send(
        Activities(workloads=(Activity(workload_id=order.workload_id, attempt_id=order.attempt_id, idle_s=7200),))
    )
    visit(f"/containers/{order.workload_id}?tab=load")
    expect(page.get_by_role("region", name="GPU memory")).to_contain_text(re.compile(r"2\sGiBof 8\sGiB.*Only watched"))
    expect(page.get_by_role("region", name="CPUs")).to_contain_text("Enforced")
    expect(page.get_by_text("Idle for 120 min.")).to_be_visible()

    button(page.locator(".own-notices"), "Keep running").click()
    expect(page.get_by_text("It will not be stopped as idle before")).to_be_visible()
    expect(button(page, "Keep running")).to_have_count(0)
