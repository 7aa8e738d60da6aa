"""A home's files and a task's outputs, on a simulated server."""

import re

from playwright.sync_api import expect

from gpuyard.protocol.files.disk import draft_of
from tests.hub.harness import ok
from tests.web import tour
from tests.web.pages import button, link, row, simulate


def upload(page, files):
    picked = [{"name": name, "mimeType": "text/plain", "buffer": content} for name, content in files.items()]
    page.locator("input[type=file]:not([webkitdirectory])").set_input_files(picked)


def test_an_upload_makes_the_home_and_a_sweeps_row_leads_to_its_outputs(page, hub, visit, spawn):
    simulate(spawn, hub, servers=1, gpus=1)
    sweep = {"image": "busybox", "command": ["python", "train.py", "--seconds", "{s}"], "grid": {"s": [3]}}
    sweep_id = ok(hub.api.post("/sweeps", json=sweep))["id"]

    visit("/files")
    expect(page.get_by_text("Nothing here yet")).to_be_visible()
    drafts = {draft_of(b"same.txt").decode(): b"lr=", draft_of(b"other.txt").decode(): b"bs="}
    upload(page, {"notes.txt": b"lr", **drafts})
    expect(row(page, "notes.txt")).to_contain_text("2 B")
    expect(button(page, "Move home")).to_be_visible()

    # An upload that was cut off is continued only where its draft matches. The CRC of "lr=" needs all 32 bits.
    expect(page.locator("section.upload")).to_have_count(0)
    frames = []
    page.on("websocket", watch := lambda socket: socket.on("framesent", lambda frame: frames.append(repr(frame))))
    for name, offset in (("same.txt", "3"), ("other.txt", "0")):
        frames.clear()
        upload(page, {name: b"lr=0.1"})
        expect(row(page, name)).to_contain_text("6 B")
        assert re.findall(r'"type":"Write".*?"offset":(\d+)', "".join(frames)) == [offset]
    page.remove_listener("websocket", watch)

    page.evaluate(tour.FOLLOW, "/files?path=nowhere")
    expect(page.get_by_text("There is no such file or folder.")).to_be_visible()

    page.evaluate(tour.FOLLOW, f"/sweeps/{sweep_id}")
    link(row(page, "Succeeded"), "Outputs").click()
    with page.expect_download() as download:
        button(row(page, "metrics.csv"), "Download").click()
    assert download.value.path().read_text().startswith("epoch,step,loss")
