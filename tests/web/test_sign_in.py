import re

from playwright.sync_api import expect

from tests.lab.hub import PASSWORD
from tests.signin.steps import app_code, attempt, unclaimed
from tests.web.pages import button, row


def test_a_printed_code_signs_a_student_in_who_then_turns_on_two_steps(page, hub, visit):
    hub.anonymous, dialog = hub.client(), page.get_by_role("dialog")
    unclaimed(hub, hub.admin, "student-01")
    visit("/settings")
    button(row(page, "student-01"), "Actions for student-01").click()
    page.get_by_role("menuitem", name="Help them sign in").click()
    for name in ("Sign-in code", "Make the code"):
        button(dialog, name).click()
    expect(button(dialog, "Print")).to_be_visible()
    page.emulate_media(media="print")
    paper = page.locator("body").inner_text()
    page.emulate_media(media="screen")
    assert (hub.url in paper, "Settings" in paper) == (True, False)
    button(dialog, "Close").last.click()
    button(page, "admin").click()
    page.get_by_role("menuitem", name="Sign out").click()
    expect(page).to_have_url(f"{hub.url}/")

    page.get_by_label("Username").fill("student-01")
    page.get_by_label("Password", exact=True).fill(re.search(r"\w{4}(-\w{4}){3}", paper)[0])
    page.keyboard.press("Enter")
    for label in ("New password", "New password again"):
        page.get_by_label(label, exact=True).fill(PASSWORD)
    page.keyboard.press("Enter")
    button(page, "student-01").click()
    page.get_by_role("menuitem", name="Two-step sign-in").click()
    dialog.get_by_label("Code from the app").fill(app_code(dialog.locator("code").inner_text()))
    dialog.get_by_label("Password", exact=True).fill(PASSWORD)
    button(dialog, "Turn on").click()
    expect(dialog).to_contain_text("recovery codes")
    assert attempt(hub, "student-01", PASSWORD, otp=dialog.locator("code").inner_text().split()[0]).status_code == 201
