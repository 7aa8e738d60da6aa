"""Finding things on a page the way a reader does, and setting a hub up for it."""

from tests.lab import GPUYARD, wait_until
from tests.lab.hub import PASSWORD

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def token_of(hub):
    return hub.api.headers["Authorization"].removeprefix("Bearer ")


def sign_in(hub, username):
    return hub.api.post("/tokens", json={"username": username, "password": PASSWORD}).raise_for_status().json()["token"]


def add_user(hub, username, role):
    """Returns a token of theirs."""
    hub.api.post("/users", json={"username": username, "password": PASSWORD, "role": role}).raise_for_status()
    return sign_in(hub, username)


def simulate(spawn, hub, servers, gpus=8):
    known = {server["id"] for server in hub.servers()}
    token = hub.api.post("/join-tokens", json={"uses": servers}).raise_for_status().json()["token"]
    sim = spawn([*GPUYARD, "sim", "--hub", hub.url, "--token", token, "--servers", servers, "--gpus", gpus, "--idle"])
    sim.wait_for("connected", timeout_s=90)
    # A server's first report follows its connection.
    sim.wait_until(lambda: all(len(new["gpus"]) == gpus for new in hub.servers() if new["id"] not in known))
    return sim


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def row(page, text):
    """A row of a page's table, with whatever is shown beneath it."""
    return page.locator("tbody[data-index]").filter(has=page.get_by_text(text, exact=True))


def cell(scope, column):
    return scope.locator(f'td[data-label="{column}"]')


def _hue(element):
    colour = element.evaluate("element => getComputedStyle(element).color")
    if not colour:  # a live update has just replaced it
        return None
    red, green, blue = map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))
    if max(red, green, blue) - min(red, green, blue) < 30:
        return "grey"
    return "green" if green > red else "orange" if green > blue + 40 else "red"


def expect_hue(element, name):
    """The name of the colour that the element's text is drawn in."""
    wait_until(lambda: _hue(element) == name, f"{element} to be {name}", timeout_s=45)


def expect_no_sideways_scroll(page):
    width = page.viewport_size["width"]
    wait_until(lambda: page.evaluate("document.documentElement.scrollWidth") <= width, f"{page.url} to fit {width} px")


def start_container(page, fields):
    button(page, "Start container").click()
    dialog = page.get_by_role("dialog")
    if "Environment" in fields:
        dialog.get_by_text("More options").click()
    for label, text in fields.items():
        dialog.get_by_label(label, exact=True).fill(text)
    dialog.get_by_label("Name", exact=True).focus()  # closes the list of suggestions
    button(dialog, "Start").click()
    return dialog
