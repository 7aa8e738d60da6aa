from playwright.sync_api import expect

from gpuyard.protocol.facts import ImageFacts
from tests.web.pages import button, link, row

CUDA = "nvidia/cuda:12.8.1-runtime-ubuntu24.04"


def test_an_admin_finds_pins_deletes_and_pulls_images(page, visit, hub):
    first, second = hub.server(), hub.server("gpu-02")
    for server in (first, second):
        images = ImageFacts(id=f"sha256:{server.id}", tags=("app:1",)), ImageFacts(id="sha256:b", tags=("other:1",))
        server.set_inventory(images=images)
    refusal = {"code": "registry-unreachable", "detail": "It cannot reach the registry."}
    first.answers["pull-image"] = lambda _: {"ended": True}
    second.answers["pull-image"] = lambda _: {"ended": True, "problem": refusal}
    spared = {"name": "other:1", "reason_code": "in-use", "reason": "A container uses it."}
    first.answers["clear-images"] = lambda _: {"removed": ["other:1"], "reclaimed_bytes": 5}
    second.answers["clear-images"] = lambda _: {"removed": [], "reclaimed_bytes": 0, "spared": [spared]}
    dialog = page.get_by_role("dialog")

    visit("/images?q=app")
    expect(link(page, "Image")).to_be_visible()
    expect(row(page, "app:1")).to_contain_text("2 versions")
    expect(row(page, "other:1")).to_have_count(0)
    button(page, "Pin").click()
    expect(button(page, "Delete")).to_be_disabled()
    button(page, "2 servers").click()
    expect(link(dialog, "gpu-02")).to_be_visible()
    button(dialog, "Close").click()

    page.get_by_role("searchbox", name="Image or user").fill("other")
    button(row(page, "other:1"), "Delete").click()
    button(dialog, "Delete").click()
    expect(dialog).to_contain_text("Kept on gpu-02: A container uses it.")
    button(dialog, "Cancel").click()

    page.get_by_role("tab", name="Catalogue").click()
    button(row(page, CUDA), "Pull").click()
    button(dialog, "Pull").click()
    pulls = page.get_by_role("list", name="Pulls")
    expect(pulls).to_contain_text("1 of 2 servers")
    expect(pulls).to_contain_text(refusal["detail"])
