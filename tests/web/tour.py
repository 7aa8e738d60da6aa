"""A walk through every page, tab and dialog in one loaded browser tab, for the tests and for scripts/screenshots."""

import contextlib
import re
from pathlib import Path

import httpx
from playwright.sync_api import TimeoutError as TimedOut

from tests.lab import wait_until

WEB = Path(__file__).parents[2] / "web"

# A page's name, its route in app/pages.tsx, and the list whose entry fills in the route's `:id`.
PAGES = {
    "overview": ("", None),
    "servers": ("servers", None),
    "server": ("servers/:id", "/servers"),
    "containers": ("containers", None),
    "container": ("containers/:id", "/containers"),
    "classes": ("containers/classes", None),
    "new-class": ("containers/classes/new", None),
    "class": ("containers/classes/:id", "/classes"),
    "open": ("open/:id/:port/*", None),  # that of a real container would lead away from the UI
    "images": ("images", None),
    "tasks": ("tasks", None),
    "task": ("tasks/:id", "/tasks"),
    "sweep": ("sweeps/:id", "/sweeps"),
    "files": ("files", None),
    "log": ("log", None),
    "settings": ("settings", None),
    "no-such-page": ("*", None),
}

FOLLOW = """address => {
    history.pushState(null, "", address);
    dispatchEvent(new HashChangeEvent("hashchange"));
    dispatchEvent(new PopStateEvent("popstate"));
}"""
# As another tab's sign-out does. It empties the UI's cache, closes its stream and leaves only the sign-in form.
SIGN_OUT = "localStorage.clear(); sessionStorage.clear(); void dispatchEvent(new StorageEvent('storage'))"
IS_DRAWN = """!!document.querySelector("h1, .notice, [autocomplete=username]")
    && !document.querySelector("[aria-busy=true], .ant-skeleton")"""


def client(url, token):
    return httpx.Client(base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {token}"}, timeout=30)


def addresses(api):
    """Of each page that this user has something to show on, by name."""
    found = {}
    for name, (route, listing) in PAGES.items():
        items = api.get(listing).json().get("items") if listing else [{"id": "missing"}]
        if items:
            liveliest = max(items, key=lambda item: item.get("state", item.get("status")) in ("running", "online"))
            found[name] = "/" + route.replace(":id", liveliest["id"]).replace(":port", "1").replace("*", "nowhere")
    return found


def await_demo(demo):
    """Its address and its admin's token, once its users have started their work and it has unplugged a server."""
    demo.wait_for("#token=", timeout_s=120)
    url, token = re.search(r"(http\S+)/#token=(\S+)", demo.output()).groups()
    with client(url, token) as api:
        demo.wait_until(lambda: api.get("/overview").json()["troubles"], "the demo to settle", timeout_s=150)
    return url, token


def await_drawing(page, more="true", timeout_s=45):
    """Not by `wait_for_function`, which the hub's policy against `eval` refuses."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    wait_until(lambda: page.evaluate(f"{IS_DRAWN} && {more}"), f"{page.url} to be drawn", timeout_s)


def tabs(page):
    return page.locator("main [data-node-key]").evaluate_all("tabs => tabs.map(tab => tab.dataset.nodeKey)")


def open_tab(page, key):
    if key:
        page.locator(f"main [data-node-key='{key}']").dispatch_event("click")


def openers(page, scope, tried):
    """One button of each name that is not yet in `tried`."""
    buttons = page.locator(f"{scope} button:enabled:not([type=submit], [role], .sort, .ant-tabs-nav-more):visible")
    for name in buttons.evaluate_all("all => all.map(each => (each.ariaLabel || each.textContent).trim())"):
        if (kind := re.sub(r"[\d\W]+", "-", name.lower()).strip("-")[:24]) and kind not in tried:
            tried.add(kind)
            by_text = buttons.filter(has_text=re.compile(rf"^\s*{re.escape(name)}\s*$"))
            yield kind, by_text.or_(buttons.and_(page.get_by_label(name, exact=True))).first


def dialogs(page, scope, tried, pattern="."):
    """Presses Enter on each button, and each item of a menu, and gives the name and button of what opens.

    Other buttons act at once, so the caller must keep their requests from the hub.
    """
    address, dialog, items = page.url, page.get_by_role("dialog"), page.locator("[role=menuitem]:visible")

    def press(target):
        with contextlib.suppress(TimedOut):  # a live update may have taken it away
            target.press("Enter", timeout=3000)
        page.wait_for_timeout(400)  # React holds a lazy dialog back for 300 ms

    def leave():
        if page.url != address:
            page.evaluate(FOLLOW, address)
            await_drawing(page)
        if page.locator(".ant-modal-close").count():
            press(page.locator(".ant-modal-close"))
        page.locator("body").dispatch_event("mousedown")

    for kind, button in openers(page, scope, tried):
        if not re.search(pattern, kind):
            continue
        press(button)
        choices = items.count()
        if dialog.count() or choices or page.locator(".ant-popover:visible").count():
            yield kind, button
        leave()
        for number in range(choices):
            press(button)
            if not items.nth(number).locator(".anticon-check, .anticon-logout").count():  # these need no request
                press(items.nth(number))
            if dialog.count():
                yield f"{kind}-{number + 1}", button
            leave()
