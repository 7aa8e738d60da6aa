"""The Container page, on one simulated server with two GPUs."""

import pytest
from playwright.sync_api import expect

from tests.web.pages import MARKUP, button, row, simulate, start_container


@pytest.fixture(scope="module", autouse=True)
def fleet(spawn_for_module, hub):
    simulate(spawn_for_module, hub, servers=1, gpus=2)


def test_a_refusal_keeps_the_form_and_a_queued_container_starts_when_gpus_are_freed(page, hub, visit):
    hub.api.post("/containers", json={"name": MARKUP, "image": "busybox", "gpus": 2}).raise_for_status()
    visit("/containers")
    dialog = start_container(page, {"Image": "busybox", "Name": "patient"})
    expect(dialog.get_by_role("alert")).to_contain_text("GPU")
    expect(dialog).to_contain_text("0 free now")
    expect(dialog.get_by_label("Name", exact=True)).to_have_value("patient")

    dialog.get_by_label("Wait in the queue").check()
    button(dialog, "Start").click()
    expect(page.get_by_role("heading", name="patient")).to_be_visible()
    page.go_back()
    expect(row(page, "patient")).to_contain_text("Queued")
    expect(page.locator("main img, main b")).to_have_count(0)

    button(row(page, MARKUP), "Stop").click()
    expect(dialog).to_contain_text(f"Stop {MARKUP}?")
    button(dialog, "Stop").click()
    expect(row(page, "patient")).to_contain_text("Running")
    expect(row(page, "patient")).to_contain_text("Simulated")

    button(row(page, MARKUP), "Start").click()
    button(dialog, "Start").click()
    expect(dialog.get_by_role("alert")).to_contain_text("GPU")
    dialog.get_by_label("Size", exact=True).click()
    page.get_by_title("25% of a GPU · 4 free").click()
    button(dialog, "Start").click()
    expect(row(page, MARKUP)).to_contain_text("Running")
    expect(row(page, MARKUP)).to_contain_text("25%")


def test_a_command_and_an_environment_are_read_as_a_shell_would(page, hub, visit):
    visit("/containers")
    environment = '# a comment\n\nexport SEED=1\nTITLE="two words"\nQUERY=a=b\n'
    for typed, command in {
        """python -c 'print("a; b")' two\\ words""": ["python", "-c", 'print("a; b")', "two words"],
        'nvidia-smi && echo "$HOME"': ["sh", "-c", 'nvidia-smi && echo "$HOME"'],
    }.items():
        start_container(page, {"Image": " busybox ", "GPUs": "0", "Command": typed, "Environment": environment})
        page.wait_for_url("**/containers/*")
        container = hub.api.get(f"/containers/{page.url.rsplit('/', 1)[1]}").json()
        assert container["command"] == command
        assert container["env"] == {"SEED": "1", "TITLE": "two words", "QUERY": "a=b"}
        page.go_back()

    dialog = start_container(page, {"Image": "busybox", "Command": "echo 'open", "Environment": "A=1\nB"})
    expect(dialog).to_contain_text("Line 2 is not NAME=value")
    dialog.get_by_label("Environment", exact=True).fill("A=1")
    dialog.locator("button[type=submit]").click()
    expect(dialog).to_contain_text("a quote that is never closed")


def test_an_image_that_does_not_exist_is_named_on_the_containers_page(page, visit):
    visit("/containers")
    start_container(page, {"Image": "does-not-exist", "GPUs": "0"})
    expect(page.get_by_text("Failed", exact=True)).to_be_visible()
    expect(page.locator(".page-header")).to_contain_text("Simulated")
    expect(page.get_by_role("main").get_by_role("alert")).to_contain_text("does-not-exist")
