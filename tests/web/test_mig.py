"""MIG on a server's page and in the start form, with a scripted A100."""

import pytest
from playwright.sync_api import expect

from gpuyard.gpu.reading import MigInstance
from gpuyard.protocol.calls import LogText, MigModeSet
from tests.hub.harness import ok
from tests.hub.test_mig import mig_server
from tests.tasks.story import once, submit
from tests.web.pages import add_user, button, link

BY_HAND = MigInstance(uuid="MIG-1", profile="4g.20gb", slice_start=0, slice_count=4)


@pytest.fixture
def hub(new_hub):
    return new_hub


def test_the_picture_draws_each_instance_over_its_slices_and_what_could_still_be_cut(page, hub, visit):
    server = mig_server(hub, mig_instances=(BY_HAND,))
    hub.run(hub.user("member1"), mig_profile="2g.10gb", name="tune")
    visit(f"/servers/{server.id}?tab=mig")
    picture = page.get_by_role("figure", name="Slices of GPU 1")
    expect(picture.locator(".instance")).to_have_text(["4g.20gbOutside", "2g.10gbmember1"])
    bar = picture.locator(".slice-bar > div").bounding_box()
    boxes = [instance.bounding_box() for instance in picture.locator(".instance").all()]
    eighths = [
        (round(8 * (box["x"] - bar["x"]) / bar["width"]), round(8 * box["width"] / bar["width"])) for box in boxes
    ]
    assert eighths == [(0, 4), (4, 2)]
    expect(picture.locator(".slice-row:not(.slice-bar)")).to_have_text(
        ["1g.5gb1 free", "1g.5gb+me1 free", "1g.10gb1 free"]
    )
    expect(link(page, "member1/tune")).to_be_visible()
    expect(button(page, "Turn off")).to_be_disabled()

    visit(f"/servers/{server.id}?tab=mig", add_user(hub, "viewer1", "viewer"))
    expect(page.get_by_text("member1/tune")).to_be_visible()
    expect(link(page, "member1/tune").or_(button(page, "Turn off"))).to_have_count(0)

    server.gpus = []
    expect(page.get_by_role("region", name="GPU 1")).to_contain_text("LostIts MIG mode")


def test_an_instance_that_a_task_holds_leads_to_the_task(page, hub, visit):
    server = mig_server(hub)
    task = submit(hub.admin, mig_profile="2g.10gb", name="tune")
    once(hub, task, "starting")
    visit(f"/servers/{server.id}?tab=mig")
    expect(link(page, "admin/tune")).to_have_attribute("href", f"/tasks/{task['id']}")
    work = {"kind": "task", "id": task["id"], "name": "tune", "owner": "admin"}
    assert ok(hub.admin.get(f"/servers/{server.id}/work"))["items"] == [work]


def test_a_mode_that_waits_for_a_reset_says_so_and_stays_visible(page, hub, visit):
    server = mig_server(hub, enabled=False)

    def set_mode(request):
        server.set_gpu(0, mig_pending=request["enabled"])
        return MigModeSet(outcome="reset-needed" if request["enabled"] else "done")

    server.answers["set-mig-mode"] = set_mode
    visit(f"/servers/{server.id}?tab=mig")
    dialog, card = page.get_by_role("dialog"), page.get_by_role("region", name="GPU 1")
    button(card, "Turn on").click()
    button(dialog, "Turn on").click()
    expect(dialog).to_contain_text("once the GPU is reset")
    command = dialog.locator("code").inner_text()

    page.reload()
    expect(card).to_contain_text("MIG will be on after the GPU's next reset.")
    expect(card.locator("code")).to_have_text(command)
    button(card, "Keep off").click()
    button(dialog, "Turn off").click()
    expect(card.locator("code")).to_have_count(0)


def test_the_start_form_offers_only_free_profiles_and_the_container_shows_its_instance(page, hub, visit):
    server = mig_server(hub, mig_instances=(BY_HAND,))
    server.answers["read-log"] = lambda _: LogText(text="", cursor=None)
    visit("/containers")
    button(page, "Start container").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Image", exact=True).fill("busybox")
    dialog.get_by_label("GPUs", exact=True).fill("4")
    dialog.get_by_label("Size", exact=True).click()
    expect(page.get_by_title("1g.5gb · 3 free")).to_be_visible()
    expect(page.get_by_title("4g.20gb")).to_have_count(0)
    page.get_by_title("3g.20gb · 1 free").click()
    button(dialog, "Start").click()
    expect(page.get_by_role("definition").filter(has_text="3g.20gb")).to_be_visible()
    [container] = ok(hub.admin.get("/containers"))["items"]
    server.tell(server.order(container), "running", mig_uuid="MIG-2")
    expect(page.get_by_text("MIG-2", exact=True)).to_be_visible()
