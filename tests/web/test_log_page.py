from pathlib import Path

from playwright.sync_api import expect

from gpuyard.hub.store.base import now
from gpuyard.hub.usage.tally import Account
from tests.log.test_usage import A100, count
from tests.web.pages import button, cell, link, row


def exported(page, choice):
    button(page, "Export").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name=choice).click()
    return Path(download.value.path()).read_text("utf-8-sig").splitlines()


def test_a_history_leads_to_the_log_which_filters_and_exports_and_has_the_usage_beside_it(page, hub, visit):
    server = hub.server()
    container = hub.running(server, name="thesis")
    hub.admin.patch("/settings/prices", json={"currency": "EUR", "gpu_hour": 2})
    count(hub, now(), server.id, Account(A100, linux_user="<b>root"), outside=5, use_unknown=5, energy=1000)

    visit(f"/containers/{container['id']}?tab=history")
    expect(page.get_by_role("table", name="History").locator("tbody")).to_have_count(3)
    link(page, "Open in the Log").click()
    expect(page.get_by_text("History of thesis")).to_be_visible()
    page.get_by_role("searchbox").fill("busyb")
    expect(cell(page, "Action")).to_have_text(["container.create"])
    assert len(exported(page, "CSV")) == 2
    page.get_by_role("combobox", name="Outcome").click()
    page.get_by_title("Refused").click()
    button(page, "Clear the filter").click()
    expect(row(page, "server.join")).to_be_visible()

    page.get_by_role("tab", name="Usage").click()
    outside = row(page, "<b>root")
    expect(cell(outside, "Cost")).to_have_text("€10.00")
    expect(cell(outside, "Used (h)")).to_have_text("unknown")
    assert any(",outside,<b>root,0.0,5.0,,1.0,10.0," in line for line in exported(page, "whole time"))
