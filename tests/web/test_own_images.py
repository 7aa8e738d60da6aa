"""Own images in the browser, on simulated servers."""

from playwright.sync_api import expect

from tests.hub.harness import ok
from tests.web.pages import button, link, simulate


def test_an_image_is_built_shared_run_elsewhere_saved_and_deleted(page, hub, visit, spawn):
    simulate(spawn, hub, servers=2, gpus=1)
    dialog = page.get_by_role("dialog")

    visit("/images?tab=own")
    button(page, "Build an image").click()
    dialog.get_by_label("Name").fill("detector")
    dialog.get_by_label("Dockerfile").fill("FROM ubuntu\nADD https://files.example/a /a")
    button(dialog, "Build").click()
    expect(dialog).to_contain_text("Line 2 of the Dockerfile: ADD cannot fetch")
    content = "FROM ubuntu\r\nRUN echo café\r\n".encode("utf-16")
    dialog.locator("[type=file]").set_input_files({"name": "Dockerfile", "mimeType": "text/plain", "buffer": content})
    expect(dialog.get_by_label("Dockerfile")).to_have_value("FROM ubuntu\nRUN echo café\n")
    button(dialog, "Build").click()
    expect(dialog.get_by_role("log")).to_contain_text("RUN echo café")
    expect(dialog).to_contain_text("gpuyard.local/admin/detector:latest")
    page.keyboard.press("Escape")

    button(page, "Share").click()
    dialog.get_by_label("Everyone").check()
    button(dialog, "Save").click()
    expect(page.get_by_role("cell", name="Everyone")).to_be_visible()
    (image,) = ok(hub.admin.get("/own-images"))["items"]
    elsewhere = next(row for row in ok(hub.admin.get("/servers"))["items"] if row["id"] != image["servers"][0]["id"])
    container = hub.run(hub.user("member1"), image=image["name"], name="Lab 3", server_id=elsewhere["id"])
    hub.await_state(container, "running")
    expect(page.get_by_role("table")).to_contain_text(elsewhere["name"])

    button(page, "Start").click()
    dialog.get_by_label("Image").fill("detec")
    expect(page.get_by_text("Your own image")).to_be_visible()
    dialog.get_by_label("Image").blur()
    button(dialog, "Cancel").click()

    button(page, "Actions for detector").click()
    page.get_by_role("menuitem", name="Delete").click()
    button(dialog, "Delete").click()
    expect(page.get_by_text("No own images yet")).to_be_visible()

    link(page, "Container").click()
    link(page, "Lab 3").click()
    button(page, "Save as image").click()
    expect(dialog).to_contain_text("Every other file that was written in the container goes into the image.")
    button(dialog, "Save").click()
    expect(dialog).to_contain_text("gpuyard.local/admin/lab-3:latest")
