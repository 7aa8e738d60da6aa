"""Settings > Backups, and the banners for a failed backup, a restore and older agents."""

import pytest
from playwright.sync_api import expect
from sqlalchemy import update

from gpuyard.hub.servers.tables import Server
from tests.backups.story import back_up, go_back, held, witness
from tests.hub.harness import ok
from tests.web.pages import MARKUP, add_user, button, link


@pytest.fixture
def hub(new_hub):
    return new_hub


def banner(page, text):
    return page.get_by_role("alert").filter(has_text=text)


def test_a_failed_backup_leads_from_the_first_page_to_one_that_succeeds_and_a_schedule(page, hub, visit):
    folder = hub.data / "backups"
    folder.write_text("in the way")
    ok(hub.admin.post("/backups"))
    visit("/")
    button(banner(page, "The last backup failed."), "Backups").click()
    result = page.get_by_role("region", name="The hub's backups").get_by_role("status")
    expect(result).to_contain_text("cannot use")

    folder.unlink()
    button(page, "Back up now").click()
    expect(result).to_contain_text("The last backup succeeded")
    [made] = ok(hub.admin.get("/backups"))["items"]
    expect(page.get_by_role("cell", name=made["name"])).to_be_visible()
    hint = page.get_by_role("region", name="Restoring")
    expect(hint).to_contain_text(f"gpuyard restore --data {hub.data} {folder / made['name']}")
    page.get_by_label("Hours between backups").fill("24")
    button(page, "Save").click()
    expect(result).to_contain_text("The next is due on")


def test_a_restored_hub_says_whom_it_waits_for_and_only_an_admin_stops_that(page, hub, visit):
    member, silent = add_user(hub, "member1", "member"), witness(hub, MARKUP)
    go_back(hub, back_up(hub), silent)
    restored = banner(page, "This hub was restored")
    visit("/log", member)
    expect(restored).to_be_visible()
    expect(restored.get_by_role("button")).to_have_count(0)

    visit("/log")
    expect(restored).to_contain_text("new work that needs a first home")
    expect(restored).to_contain_text(f"Waiting for {MARKUP}. Power it on, or delete it")
    link(restored, MARKUP).click()
    expect(page.locator(f"a[href='/servers/{silent.id}']").first).to_be_visible()
    button(restored, "Stop waiting").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"Tasks that {MARKUP} ran after the backup may run a second time")
    button(dialog, "Stop waiting").click()
    expect(restored).to_have_count(0)
    assert not held(hub)["holding"]


def test_an_older_agent_is_named_and_leads_to_the_line_that_upgrades_it(page, hub, visit):
    old = hub.puppet("old").id
    hub.write(lambda db: db.execute(update(Server).filter_by(id=old).values(agent_version="0.0.10")))
    visit("/servers")
    button(banner(page, "The agent of old is older than the hub"), "How to upgrade").click()
    dialog = page.get_by_role("dialog")
    expect(link(dialog, "old")).to_have_attribute("href", f"/servers/{old}")
    expect(dialog).to_contain_text("0.0.10")
    button(dialog, "Get the line").click()
    expect(dialog).to_contain_text("GPUYARD_JOIN_TOKEN")
