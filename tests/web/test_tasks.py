import re
import tarfile
from pathlib import Path

from playwright.sync_api import expect

from gpuyard.client import code_files
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.tasks.ignored import write_with_ignored_files
from tests.tasks.story import begin, once, submit
from tests.web.pages import MARKUP, add_user, button, cell, link, row, simulate


def test_a_member_sends_a_folder_with_a_sweep_reads_a_log_retries_and_sees_the_timeline(
    page, visit, hub, spawn, tmp_path
):
    simulate(spawn, hub, servers=1, gpus=2)
    hub.await_state(hub.run(name="notebook", time_limit_s=7200), "running")
    token = add_user(hub, "member1", "member")
    dialog = page.get_by_role("dialog")
    outlook = dialog.locator(".form-outlook")

    def fill(label, text):
        dialog.get_by_label(label, exact=True).fill(text)

    visit("/tasks?tab=sweeps", token)
    expect(page.get_by_text("gpuyard submit")).to_be_visible()
    button(page, "Submit sweep").click()
    fill("Image", "busybox")
    write_with_ignored_files(code := tmp_path / "code")
    (code / "src" / ("模型" * 40)).write_bytes(bytes(range(256)) * 24_000)  # past a tar's name and a socket's buffer
    (code / "outputs").mkdir()
    (code / "outputs/of-a-trial").touch()
    expect(dialog.locator("input[type=file]")).to_be_hidden()
    dialog.locator("input[type=file]").set_input_files(code)
    fill("Name", "search")
    fill("Command", "{program} {word}")
    expect(dialog.get_by_label("Parameters", exact=True)).to_have_value("program = \nword = ")
    # On a simulated server `sleep` ends, and `echo` prints its words and runs into the time limit.
    fill("Parameters", f'program = sleep, echo\nword = 0, "1, {MARKUP}"')
    expect(dialog).to_contain_text("4 tasks.")
    fill("Time limit", "1:30")
    expect(dialog).to_contain_text("Give a time with its unit")
    fill("Time limit", "0:00:01")
    fill("GPUs", "3")
    expect(outlook).to_contain_text("It could never start as it is.")
    button(outlook, re.compile("^2 GPUs at about")).click()
    expect(outlook).to_contain_text("Likely to start at about")
    button(outlook, "1 GPU now").click()
    expect(outlook).to_have_text("It can start now.")
    button(dialog, "Submit").click()
    expect(dialog).to_have_count(0)  # the gateway has started, and has the folder

    progress = page.locator(".sweep-progress")
    expect(progress).to_have_text(re.compile("1 succeeded3 failed4 of 4 ended"))
    with tarfile.open(*hub.data.glob("code/*/*.tar")) as sent:
        files = {member.name: sent.extractfile(member).read() for member in sent if member.isfile()}
    assert files == {info.name: path.read_bytes() for path, info in code_files.members_of(code) if info.isfile()}
    expect(cell(row(page, "search-4"), "word")).to_have_text(f"1, {MARKUP}")
    # A second attempt that began later would replace the log in the middle of the search or the download.
    member = hub.client(token)
    wait_until(lambda: len(ok(member.get("/notices"))["items"]) == 1, "news of the sweep's end")
    button(page, "Retry the failed").click()
    wait_until(lambda: len(ok(member.get("/notices"))["items"]) == 2, "news of its second end", timeout_s=90)
    link(page, "search-4").click()
    expect(page.get_by_role("log")).to_have_text(f"1, {MARKUP}")
    expect(page.get_by_role("combobox", name="Attempt")).to_be_attached()
    expect(page.get_by_role("region", name="What it used")).to_contain_text("It needs longer.")
    page.get_by_role("searchbox", name="Search the log").fill("BOLD")
    expect(page.locator("mark")).to_have_text("bold")
    with page.expect_download() as download:
        button(page, "Download").click()
    assert Path(download.value.path()).read_text() == f"1, {MARKUP}\n"

    news = page.get_by_role("complementary", name="Notices about your work")
    link(page, "Task").click()
    expect(button(news, "Show 1 more")).to_be_visible()  # the sweep has ended twice
    expect(news.get_by_role("article")).to_have_count(1)
    button(news, "Dismiss all").click()
    expect(news.get_by_role("article")).to_have_count(0)

    wide = submit(member, name="wide", gpus=2, time_limit_s=3600)
    expect(row(page, "wide")).to_contain_text("Likely to start at about")
    expect(link(page, "search-4")).to_have_count(0)
    button(page, "Submit task").click()
    expect(dialog).to_contain_text("0 free now; 1 held or booked")
    button(dialog, "Cancel").click()
    page.get_by_role("tab", name="Queue").click()
    timeline = page.locator(".timeline")
    button(timeline, re.compile("^notebook")).hover()  # another's work is no link
    expect(page.get_by_role("tooltip")).to_contain_text("A container of admin")
    forecast = link(timeline, re.compile("^wide .*, .*likely here from"))
    expect(forecast).to_have_count(2)
    button(timeline, re.compile("^notebook")).press("ArrowRight")
    expect(page.locator(":focus")).to_have_accessible_name(re.compile("^wide .*, "))
    page.keyboard.press("Enter")
    button(page, "Cancel").click()
    button(dialog, "Cancel the task").click()
    expect(button(page, "Run again")).to_be_visible()
    assert ok(hub.admin.get(f"/tasks/{wide['id']}"))["state"] == "cancelled"


def test_a_task_whose_files_are_lost_is_not_said_to_have_left_none(page, visit, hub):
    server = hub.server("gone-01")
    begin(hub, server, task := submit(hub.admin, server_id=server.id))
    server.close()
    hub.await_status(server, "offline")
    ok(hub.admin.delete(f"/servers/{server.id}"))
    once(hub, task, "failed")

    visit(f"/tasks/{task['id']}")
    expect(page.get_by_text("Its log is lost")).to_be_visible()
    expect(page.get_by_text("It wrote nothing")).to_have_count(0)
    page.get_by_role("tab", name="Outputs").click()
    expect(page.get_by_text("Any outputs that it left are lost")).to_be_visible()
    expect(page.get_by_text("It left no outputs")).to_have_count(0)
