"""A home's files and a task's outputs, on a simulated server."""

from playwright.sync_api import expect

from tests.hub.harness import ok
from tests.web import tour
from tests.web.pages import button, link, row, simulate


def test_an_upload_makes_the_home_and_a_sweeps_row_leads_to_its_outputs(page, hub, visit, spawn):
    simulate(spawn, hub, servers=1, gpus=1)
    sweep = {"image": "busybox", "command": ["python", "train.py", "--seconds", "{s}"], "grid": {"s": [3]}}
    sweep_id = ok(hub.api.post("/sweeps", json=sweep))["id"]

    visit("/files")
    expect(page.get_by_text("Nothing here yet")).to_be_visible()
    chooser = page.locator("input[type=file]:not([webkitdirectory])")
    chooser.set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"lr"})
    expect(row(page, "notes.txt")).to_contain_text("2 B")
    expect(button(page, "Move home")).to_be_visible()
    page.evaluate(tour.FOLLOW, "/files?path=nowhere")
    expect(page.get_by_text("There is no such file or folder.")).to_be_visible()

    page.evaluate(tour.FOLLOW, f"/sweeps/{sweep_id}")
    link(row(page, "Succeeded"), "Outputs").click()
    with page.expect_download() as download:
        button(row(page, "metrics.csv"), "Download").click()
    assert download.value.path().read_text().startswith("epoch,step,loss")
