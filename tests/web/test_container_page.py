"""One container's page, with a scripted server, so that a pull lasts until it has been seen."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from gpuyard.protocol.calls import LogText
from gpuyard.protocol.workloads import PullProgress
from tests.hub.harness import RunningHub
from tests.web.pages import button, link, row


@pytest.fixture
def hub(tmp_path):
    with closing(RunningHub(tmp_path / "hub")) as running:
        yield running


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
