"""A class, as its teacher and a student see it."""

import zipfile

from playwright.sync_api import expect

from tests.classes.school import add_server, roster
from tests.classes.test_lessons import CANVAS
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.tasks.command import token_of
from tests.web.pages import button, link

HOLD_ONE_READ = """() => {
    const read = Blob.prototype.arrayBuffer;
    Blob.prototype.arrayBuffer = function () {
        Blob.prototype.arrayBuffer = read;
        return new Promise(done => window.goOnReading = () => done(read.call(this)));
    };
}"""


def test_one_form_leads_to_codes_and_a_board_and_a_student_sees_one_button(hub, page, visit):
    add_server(hub, "gpu-01", 1)
    other = hub.await_state(hub.run(home=False), "running")
    teacher = hub.user("teacher1", "manager")
    visit("/", token_of(teacher))
    link(page, "Classes").click()
    button(page, "Add class").click()
    page.get_by_label("Name").fill("Deep learning")
    page.locator("input[type=file]").set_input_files(
        {"name": "canvas.csv", "mimeType": "text/csv", "buffer": "\n".join(CANVAS.splitlines()[:8]).encode()}
    )
    expect(page.get_by_text("6 students need 1 GPU.")).to_be_visible()
    for part, advice in [("1/5", "The fleet has 1, so give each student 1/6 of a GPU"), ("1/6", "need 1 GPU.")]:
        page.get_by_label("Part of a GPU").click()
        page.get_by_title(f"{part} of a GPU each").last.click()
        expect(page.locator("form footer")).to_contain_text(advice)
    button(page, "Begin now").click()
    button(page, "Book the GPUs and add the class").click()

    slips = page.get_by_role("dialog").get_by_role("listitem")
    expect(slips).to_have_count(6)
    username, code = slips.first.locator("code").all_inner_texts()
    page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_contain_text("notebooks that need those GPUs start on")
    ok(hub.admin.post(f"/containers/{other['id']}/stop"))
    expect(page.locator(".board [data-state=running]")).to_have_count(6)
    expect(page.get_by_role("listitem", name=username)).to_contain_text("1.17 GiB")
    button(page, f"Actions for {username}").press("Enter")
    expect(page.get_by_role("menuitem", name="Restart")).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("menuitem", name="Extend")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_label("By how many minutes")).to_be_focused()
    page.keyboard.press("Enter")
    expect(button(page, f"Actions for {username}")).to_be_focused()
    expect(page.get_by_role("listitem", name=username)).to_contain_text("to ")

    page.get_by_role("tab", name="Hand-outs").click()
    chooser = page.locator("input[type=file]:not([webkitdirectory])")
    chooser.set_input_files({"name": ".DS_Store", "mimeType": "text/plain", "buffer": b"litter"})
    expect(page.get_by_text("That holds no file to hand out.")).to_be_visible()

    def hand_out(name):
        file = {"name": name, "mimeType": "text/plain", "buffer": bytes(600_000)}
        chooser.set_input_files(file)
        button(page.get_by_role("dialog"), "Hand out").click()

    page.evaluate(HOLD_ONE_READ)
    with page.expect_websocket() as tunnel:
        hand_out("answers.py")
    wait_until(lambda: page.evaluate("'goOnReading' in window"), "the file to be read")
    button(page.get_by_role("dialog"), "Cancel").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    with tunnel.value.expect_event("close"):
        page.evaluate("goOnReading()")
    hand_out("lab.py")
    expect(page.get_by_role("row", name="lab.py")).to_contain_text("600 kB")
    expect(page.get_by_role("row", name="answers.py")).to_have_count(0)
    page.get_by_role("tab", name="Collections").click()
    with page.expect_download() as download:
        button(page, "Collect now").click()
    assert zipfile.ZipFile(download.value.path()).read("report.csv").count(b"A puppet has no files.") == 6
    expect(page.get_by_role("row", name="6 are missing")).to_be_visible()

    body = {"username": username, "password": code, "new_password": "a long enough password"}
    visit("/", ok(hub.client().post("/tokens", json=body))["token"])
    expect(page.locator("main").get_by_role("button")).to_have_text(["Open my notebook"])


def test_a_student_who_had_an_account_and_gets_no_code_is_named_once(hub, page, visit):
    ok(hub.admin.post("/users/import", files=roster("older1", "older2")))
    dialog, rows = page.get_by_role("dialog"), page.get_by_label("Or paste the rows")
    visit("/containers/classes/new", token_of(hub.user("teacher2", "manager")))
    page.get_by_label("Name").fill("Vision")
    rows.fill("Username\nnew1\nolder1")
    button(page, "Preview").click()
    button(page, "Remove this lesson").click()
    expect(page.get_by_text("2 students need")).to_be_visible()
    button(page, "Book the GPUs and add the class").click()
    expect(dialog.get_by_role("listitem")).to_contain_text(["new1"])
    expect(dialog.get_by_role("alert")).to_contain_text("No code for older1, who had an account already")
    button(dialog, "Close").last.click()

    button(page, "Add students").click()
    rows.fill("Username\nnew1\nolder1\nolder2")
    button(page, "Preview").click()
    button(page, "Import 3 users").click()
    expect(dialog.get_by_role("alert")).to_contain_text("No code for older2, who had an account already")
    button(dialog, "Make the code").click()
    expect(dialog.get_by_role("alert")).to_contain_text("No code for older2. Someone else made their account")
