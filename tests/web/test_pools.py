"""A cluster on the pages, from Settings to a container in it; and Settings > Hubs."""

import re

import pytest
from playwright.sync_api import expect

from tests.hub.harness import ok
from tests.web.pages import MARKUP, button, cell, expect_no_sideways_scroll, link, row


@pytest.fixture
def hub(new_hub, cluster):
    return new_hub


def test_an_admin_adds_a_cluster_sees_its_node_and_starts_a_container_in_it(page, hub, visit, cluster):
    hub.server("gpu-01")
    cluster.kubelet.add_node("n1", gpus=4)
    cluster.add_foreign_pod("theirs", "n1")
    visit("/settings?tab=hubs")
    expect(page.get_by_text("A standby needs PostgreSQL.")).to_be_visible()
    expect(cell(page, "Role")).to_have_text("Active")

    link(page, "Pools").click()
    button(page, "Add pool").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Name", exact=True).fill(MARKUP)
    dialog.get_by_label("Namespace").fill(cluster.namespace)
    expect(dialog.locator("pre")).to_contain_text(f"name: {cluster.namespace}")
    expect(dialog).to_contain_text("| (umask 077; gpuyard manifest kubeconfig")
    dialog.get_by_label("Kubeconfig").fill(re.sub(r"token: \S+", "tokenFile: token.txt", cluster.kubeconfig))
    button(dialog, "Add pool").click()
    expect(dialog.get_by_role("alert")).to_contain_text("tokenFile")
    file = {"name": "kubeconfig", "mimeType": "text/plain", "buffer": cluster.kubeconfig.encode()}
    dialog.locator("input[type=file]").set_input_files(file)
    expect(dialog.get_by_label("Kubeconfig")).to_have_value(cluster.kubeconfig)
    button(dialog, "Add pool").click()
    expect(cell(row(page, MARKUP), "GPUs")).to_have_text("3/4 free")

    button(row(page, MARKUP), "Edit").click()
    dialog.get_by_label("Tolerations").fill("example.org/team\nspot")
    button(dialog, "Save").click()
    expect(dialog).to_have_count(0)
    settings = ok(hub.admin.get("/pools"))["items"][1]["settings"]
    assert (settings["tolerations"], settings["start_limit_s"]) == (["example.org/team", "spot"], 3600)

    link(row(page, MARKUP), "1").click()
    node = row(page, "n1")
    expect(node.get_by_text("Outside")).to_have_count(1)
    expect(row(page, "gpu-01")).to_have_count(0)
    expect(node.get_by_role("button")).to_have_text(["Edit"])
    page.set_viewport_size({"width": 390, "height": 800})
    expect_no_sideways_scroll(page)
    link(node, "Install the watcher").click()
    dialog.get_by_label("gpuyard's image").fill("registry.example.org/gpuyard:1")
    with page.expect_download() as saved:
        dialog.locator("a[download][href*=registry]").click()
    assert "image: registry.example.org/gpuyard:1" in saved.value.path().read_text()

    page.set_viewport_size({"width": 1440, "height": 900})
    visit("/")
    expect(page.get_by_role("region", name="Pools")).to_contain_text("1 server · 3 of 4 GPUs free")
    button(page.locator("main header"), "Start container").click()
    dialog.get_by_label("Image", exact=True).fill("busybox")
    dialog.get_by_label("Name", exact=True).focus()
    dialog.get_by_text("More options").click()
    dialog.get_by_label("Pool", exact=True).click()
    page.get_by_title(f"{MARKUP} · 3 free").click()
    button(dialog, "Start").click()
    expect(page.get_by_text("Running", exact=True)).to_be_visible()
    assert ok(hub.admin.get("/containers"))["items"][0]["server_name"] == "n1"
    button(page, "Stop").click()
    expect(dialog).to_contain_text("only the home is kept")
