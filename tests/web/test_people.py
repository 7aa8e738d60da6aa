from playwright.sync_api import expect

from tests.hub.harness import ok
from tests.web.pages import MARKUP, button, link, row


def choose(dialog, name, content):
    with dialog.page.expect_file_chooser() as chooser:
        dialog.get_by_role("button", name="or drop it here").press("Enter")
    chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": content})


def pick(page, select, option):
    select.click()
    page.locator(".ant-select-dropdown:visible").get_by_text(option, exact=True).click()


def test_a_roster_is_read_as_the_teacher_says_and_a_settings_file_goes_out_and_in(page, hub, visit):
    visit("/settings")
    dialog, people = page.get_by_role("dialog"), page.get_by_role("table", name="Users in the roster")
    button(page, "Import roster").click()
    choose(dialog, "class.csv", f"Name;Kennung\nUczeń Drugi;s.02\n{MARKUP};s.03\n".encode("cp1250"))
    expect(dialog).to_contain_text("No column is known to hold usernames")
    pick(page, dialog.get_by_label("Read Kennung as"), "Username")
    expect(people).to_contain_text(MARKUP)
    expect(dialog).to_contain_text("which is a guess")
    pick(page, dialog.get_by_label("Encoding"), "Central European")
    expect(people).to_contain_text("Uczeń Drugi")
    button(dialog, "Import 2 users").click()
    expect(button(dialog, "Print sign-in codes")).to_be_visible()
    page.keyboard.press("Escape")
    expect(row(page, "s.02")).to_contain_text("Uczeń Drugi")

    link(page, "Settings file").click()
    with page.expect_download() as download:
        button(page, "Export").click()
    text = download.value.path().read_text(encoding="utf-8")
    button(page, "Apply a file").click()
    choose(dialog, "gpuyard.yaml", text.replace("grace_s: 60", "grace_s: 45").encode())
    expect(dialog).to_contain_text("grace_s: 60 → 45")
    assert ok(hub.admin.get("/settings/queue"))["grace_s"] == 60
    button(dialog, "Apply 1 change").click()
    expect(dialog).to_contain_text("1 change was made.")
    assert ok(hub.admin.get("/settings/queue"))["grace_s"] == 45
