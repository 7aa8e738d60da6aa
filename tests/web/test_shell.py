import re
import signal

import httpx
import pytest
from playwright.sync_api import expect

from gpuyard.hub.overview.schemas import Checklist
from tests.lab import wait_until
from tests.lab.hub import PASSWORD, Hub
from tests.web import tour
from tests.web.made_up import busy_rows, overview_of
from tests.web.pages import add_user, button, cell, link, row


@pytest.fixture(scope="module")
def hub(spawn_for_module, tmp_path_factory):
    """A process, which can be frozen."""
    return Hub(spawn_for_module, tmp_path_factory.mktemp("hub"))


def type_credentials(page, username, password):
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password", exact=True).fill(password)
    page.keyboard.press("Enter")


def test_signing_in_leads_to_the_page_asked_for_and_signing_out_ends_the_token(page, hub):
    page.goto(f"{hub.url}/containers")
    type_credentials(page, "admin", "not the password")
    expect(page.get_by_role("alert")).to_contain_text("password")
    expect(page.get_by_label("Username")).to_have_value("admin")

    type_credentials(page, "admin", PASSWORD)
    expect(page.get_by_text("No containers yet")).to_be_visible()
    token = page.evaluate("localStorage['gpuyard.token']")

    button(page, "admin").click()
    page.get_by_role("menuitem", name="Sign out").click()
    expect(button(page, "Sign in")).to_be_visible()
    # The page waits only three seconds for the hub's answer.
    wait_until(lambda: hub.api.get("/me", headers={"Authorization": f"Bearer {token}"}).status_code == 401)


def test_the_first_page_drops_the_token_from_its_address_and_loads_under_450_kb_of_script(page, hub, visit):
    page.add_init_script("performance.setResourceTimingBufferSize(10_000)")
    page.goto("about:blank")
    visit("/")
    expect(page.get_by_role("region", name="First steps")).to_be_visible()
    assert page.url == f"{hub.url}/"

    page.route("**/api/v1/overview", lambda route: route.fulfill(json=overview_of(busy_rows(60), simulated_count=1)))
    expect(button(page, "Inject a fault")).to_be_visible()
    page.keyboard.press("End")
    expect(page.locator(".uplot").first).to_be_attached()
    loaded = page.evaluate("performance.getEntriesByType('resource').map(({ name }) => name)")
    with httpx.Client(verify=False) as client:
        answers = [client.get(url) for url in set(loaded) if url.endswith(".js")]
        assert client.get(answers[0].url, headers={"Accept-Encoding": "identity"}).content == answers[0].content
    assert 100_000 < sum(answer.num_bytes_downloaded for answer in answers) < 450_000


def test_the_first_steps_are_there_as_soon_as_the_overview_is(page, hub, visit):
    answer = overview_of(busy_rows(1), checklist=Checklist(step="start-container"))
    page.route("**/api/v1/overview", lambda route: route.fulfill(json=answer))
    page.goto("about:blank")
    visit("/")
    first_drawing = page.wait_for_function("() => document.querySelector('.overview')?.parentElement.innerText")
    assert "First steps" in first_drawing.json_value()


def test_the_theme_follows_the_system_and_an_override_holds_before_the_app_loads(page, visit):
    page.emulate_media(color_scheme="dark")
    visit("/")
    html = page.locator("html")
    expect(html).to_have_css("color-scheme", "dark")
    button(page, "admin").click()
    page.get_by_role("menuitem", name="Light theme").click()
    expect(html).to_have_css("color-scheme", "light")

    page.route("**/assets/*.js", lambda route: route.abort())
    page.reload()
    expect(html).to_have_attribute("data-theme", "light")


def test_a_silent_hub_shows_one_banner_which_goes_by_itself(page, hub, visit):
    visit("/settings")
    expect(row(page, "admin")).to_be_visible()
    hub.process.signal(signal.SIGSTOP)
    try:
        expect(page.get_by_role("alert")).to_have_text([re.compile("connection to the hub is lost")])
        expect(row(page, "admin")).to_be_visible()
    finally:
        hub.process.signal(signal.SIGCONT)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_page_that_cannot_load_names_the_cause_and_offers_a_retry(page, visit):
    page.route("**/api/v1/containers?*", lambda route: route.abort())
    visit("/containers")
    expect(page.get_by_text("The hub does not answer")).to_be_visible()
    # Mended by the click itself. Any sooner, a refresh of the page's own could take the button away.
    page.evaluate("addEventListener('click', () => sessionStorage.setItem('mended', 1), { capture: true, once: true })")
    page.route(
        "**/api/v1/containers?*",
        lambda route: route.continue_() if page.evaluate("sessionStorage.mended") else route.abort(),
    )
    button(page, "Try again").click()
    expect(page.get_by_text("No containers yet")).to_be_visible()

    link(page, "My files").press("Enter")
    expect(page.get_by_role("heading", name="No home yet")).to_be_visible()
    expect(page.get_by_role("main")).to_be_focused()  # the link has gone, and Tab goes on from here

    page.evaluate(tour.FOLLOW, "/containers/gone")
    expect(page.get_by_role("heading")).to_have_text(["Container", "Not found"])
    expect(link(page, "Back to the list")).to_have_attribute("href", "/containers")

    page.route(re.compile("/api/v1/.*home"), lambda route: route.abort())
    visit("/files")
    expect(page.locator(".load-failed")).to_have_count(2)
    expect(button(page, "Try again")).to_have_count(1)


def test_an_admin_adds_promotes_and_disables_a_user(page, visit):
    visit("/settings")
    dialog = page.get_by_role("dialog")
    button(page, "Add user").click()
    dialog.get_by_label("Username").fill("member1")
    dialog.get_by_label("Password", exact=True).fill(PASSWORD)
    button(dialog, "Add user").click()
    user = row(page, "member1")
    expect(cell(user, "Role")).to_have_text("Member")

    button(user, "Edit").click()
    dialog.get_by_role("radio", name="Manager").check()
    button(dialog, "Save").click()
    expect(cell(user, "Role")).to_have_text("Manager")

    button(user, "Actions for member1").click()
    page.get_by_role("menuitem", name="Disable").click()
    button(dialog, "Disable").click()
    expect(cell(user, "Status")).to_have_text("Disabled")


def test_settings_has_a_section_for_alerts_which_only_admins_see(page, hub, visit):
    visit("/settings")
    menu = page.get_by_role("navigation", name="Sections of the settings")
    link(menu, "Alerts").click()
    page.reload()
    expect(menu.locator("[aria-current=page]")).to_have_text("Alerts")
    visit("/settings?tab=alerts", add_user(hub, "manager1", "manager"))
    expect(row(page, "manager1")).to_be_visible()
    expect(menu.get_by_role("link")).to_have_text(["Users", "Projects"])


def test_a_page_that_a_role_lacks_says_so(page, hub, visit):
    member = add_user(hub, "member-without-classes", "member")
    for path in ("/containers/classes", "/containers/classes/new", "/settings"):
        visit(path, member)
        expect(page.get_by_text("the page is not open to your role")).to_be_visible()


def test_a_reset_password_and_a_changed_one_each_sign_in(page, hub, visit):
    def signs_in(password):
        return hub.api.post("/tokens", json={"username": "member2", "password": password})

    add_user(hub, "member2", "member")
    visit("/settings")
    dialog = page.get_by_role("dialog")
    button(page, "Actions for member2").click()
    page.get_by_role("menuitem", name="Reset password").click()
    dialog.get_by_label("New password").fill("one that the admin chose")
    page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)

    visit("/log", signs_in("one that the admin chose").json()["token"])
    button(page, "member2").click()
    page.get_by_role("menuitem", name="Change password").click()
    dialog.get_by_label("Current password").fill("a wrong one")
    dialog.get_by_label("New password").fill("one of their very own")
    page.keyboard.press("Enter")
    expect(dialog.get_by_role("alert")).to_contain_text("password")
    dialog.get_by_label("Current password").fill("one that the admin chose")
    page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)
    assert signs_in("one of their very own").is_success


def test_a_user_who_is_disabled_is_signed_out_of_an_open_page(page, hub, visit):
    visit("/servers", add_user(hub, "member3", "member"))
    expect(button(page, "member3")).to_be_visible()
    expect(link(page, "Settings")).to_have_count(0)
    [user] = [user for user in hub.api.get("/users").json()["items"] if user["username"] == "member3"]
    hub.api.patch(f"/users/{user['id']}", json={"disabled": True}).raise_for_status()
    expect(button(page, "Sign in")).to_be_visible()


def test_the_log_is_live_and_pages_back_to_its_first_entry(page, hub, visit):
    for _ in range(100):
        hub.invite()
    visit("/log")
    newest = page.locator("tbody[data-index='0']")
    expect(cell(newest, "Action")).to_have_text("join-token.create")
    hub.api.post("/tokens", json={"username": "admin", "password": "not the password"})
    expect(cell(newest, "Outcome")).to_have_text("Refused")

    older = hub.api.get("/log", params={"limit": 1000}).json()["items"][100]
    button(page, "Older").first.click()
    expect(newest.locator("time")).to_have_attribute("datetime", older["at"])
    expect(button(page, "Older")).to_be_disabled()
    button(page, "Newer").click()
    expect(cell(newest, "Outcome")).to_have_text("Refused")


def test_new_entries_wait_while_the_log_is_pointed_at(page, hub, visit):
    hub.invite()
    visit("/log")
    newest = page.locator("tbody[data-index='0']")
    expect(cell(newest, "Action")).to_have_text("join-token.create")
    newest.hover()
    place = newest.bounding_box()
    hub.api.post("/tokens", json={"username": "admin", "password": "not the password"})
    expect(button(page, "Show new entries")).to_be_visible()
    expect(cell(newest, "Action")).to_have_text("join-token.create")
    assert newest.bounding_box() == place

    button(page, "Show new entries").click()
    expect(cell(newest, "Outcome")).to_have_text("Refused")
