import re

from playwright.sync_api import expect

from tests.bookings.story import SOON, book, until
from tests.web.pages import MARKUP, button


def test_a_clash_offers_the_nearest_slot_and_one_week_can_be_skipped(hub, page, visit):
    hub.server(gpus=1)
    book(hub.admin, name=MARKUP, weekly_until=until(2))
    visit(f"/tasks?tab=calendar&week={SOON.date()}")
    dialog, taken = page.get_by_role("dialog"), page.locator(".booked").filter(has_text=MARKUP)
    expect(taken).to_contain_text("1 GPU · admin")

    day = page.locator(".day").last
    for hour, act in [(10.2, page.mouse.down), (12.7, page.mouse.up)]:
        day.hover(position={"x": day.bounding_box()["width"] - 3, "y": hour * day.bounding_box()["height"] / 24})
        act()
    expect(dialog.get_by_label("Start")).to_have_value(re.compile("T10:00$"))
    expect(dialog.get_by_label("End")).to_have_value(re.compile("T13:00$"))
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Book on").last.press("Enter")
    dialog.get_by_label("Name").fill("demo")
    dialog.get_by_label("Start").fill(f"{SOON:%Y-%m-%dT%H:%M}")
    expect(dialog).to_contain_text("it clashes with")
    dialog.get_by_role("button", name="Take").click()
    expect(dialog).to_contain_text("It can be booked, on gpu-01.")
    button(dialog, "Book").click()
    expect(page.locator(".booked").filter(has_text="demo")).to_be_visible()

    taken.click()
    button(dialog, "Skip this week").click()
    expect(taken).to_contain_text("Skipped")
    button(page, "The week after").click()
    expect(taken).to_contain_text("1 GPU · admin")

    button(page, "Subscribe").click()
    button(dialog, "Make an address").click()
    assert hub.client().get(dialog.locator("code").inner_text()).text.count("BEGIN:VEVENT") == 2
