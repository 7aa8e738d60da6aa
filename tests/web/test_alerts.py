import re
from contextlib import closing

from playwright.sync_api import expect

from tests.alerts.receivers import SECRET, Webhook
from tests.web.pages import MARKUP, add_user, button, simulate


def test_a_fault_rings_a_viewers_bell_with_its_cure_until_it_ends(page, visit, hub, spawn):
    simulate(spawn, hub, servers=1, gpus=2)
    (server,) = hub.servers()
    path = f"/servers/{server['id']}"
    hub.api.patch(path, json={"name": MARKUP}).raise_for_status()
    visit("/log", add_user(hub, "viewer1", "viewer"))
    expect(button(page, "Alerts: none open")).to_be_visible()

    drill, headline = {"fault": "xid-79", "gpu_uuid": server["gpus"][1]["uuid"]}, f"GPU fault: {MARKUP}, GPU 2"
    hub.api.put(f"{path}/drills", json=drill).raise_for_status()
    expect(page.get_by_role("alert").filter(has_text=headline)).to_be_visible()
    button(page, "Alerts: 1 open").click()
    panel, (alert,) = page.get_by_role("dialog", name="Alerts"), hub.api.get("/alerts").json()["items"]
    expect(panel.get_by_role("list", name="Open")).to_contain_text(alert["cure"])

    hub.api.put(f"{path}/drills", json=drill | {"active": False}).raise_for_status()
    expect(panel.get_by_role("list", name="Recently ended").get_by_role("link")).to_have_text(headline)
    page.keyboard.press("Escape")
    expect(button(page, "Alerts: none open")).to_be_focused()


def test_an_admin_adds_tests_edits_and_deletes_a_channel(page, visit):
    with closing(Webhook()) as webhook:
        visit("/settings?tab=alerts")
        button(page, "Add channel").click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_label("Name").fill(MARKUP)
        dialog.get_by_label("Apprise URL").fill("ops@example.org")
        button(dialog, "Add channel").click()
        expect(dialog).to_contain_text("Apprise cannot use this URL")
        dialog.get_by_label("Apprise URL").fill(webhook.url)
        button(dialog, "Add channel").click()

        channel = page.get_by_role("list", name="Alert channels").get_by_role("listitem")
        expect(channel).to_contain_text(MARKUP, timeout=60_000)  # the first URL loads all of Apprise
        webhook.status = 403
        button(channel, "Test").click()
        expect(channel).to_contain_text(re.compile(r"\b403\b"))

        button(channel, "Edit").click()
        expect(dialog.get_by_label("Apprise URL")).to_be_empty()
        assert SECRET not in page.content()
        dialog.get_by_label("Server offline").uncheck()
        button(dialog, "Save").click()
        expect(channel).to_contain_text("GPU fault · GPU too hot")
        webhook.status = 200
        button(channel, "Test").click()
        expect(channel).to_contain_text("Delivered")
        assert webhook.titles == ["Test"]

        button(channel, "Delete").click()
        button(dialog, "Delete").click()
        expect(page.get_by_text("No channels yet")).to_be_visible()
