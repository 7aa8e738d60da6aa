"""Pages of real containers, through the real gateway: first over HTTP, then in Chromium."""

import contextlib
import hashlib
import os
import re
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from gpuyard.agent.load.attempt import METER_INTERVAL_S
from tests.hub.harness import PASSWORD, ok
from tests.lab import BUSYBOX, wait_until
from tests.lab.jupyter import make_jupyter_image, wheel_of
from tests.web.pages import button, link

APP = Path(__file__).with_name("careless_app.py").read_text()
NAVIGATION = {"Accept": "text/html"}


@pytest.fixture(scope="module")
def image(real):
    return make_jupyter_image(real.server.engine)


def ticket(client, container, port=8000, path=""):
    return ok(client.post(f"/containers/{container['id']}/ports/{port}/tickets", json={"path": path}))["url"]


@contextlib.contextmanager
def visiting(client, container, port=8000):
    """An HTTP client with the gateway's cookie, based at that page."""
    with httpx.Client(verify=False, timeout=30) as web:
        entered = web.get(ticket(client, container, port))
        web.base_url = entered.next_request.url
        web.cookie = entered.headers["Set-Cookie"].partition(";")[0]
        yield web


def socket_of(web, **options):
    return connect(f"ws{str(web.base_url)[4:]}socket", additional_headers={"Cookie": web.cookie}, proxy=None, **options)


@pytest.fixture(scope="module")
def owners(real, image):
    """Two members, each with the careless app."""
    made = []
    for name in ("member1", "member2"):
        client = real.hub.user(name)
        made.append(
            SimpleNamespace(name=name, api=client, app=real.running(client, image=image, command=["python", "-c", APP]))
        )
    for owner in made:
        with visiting(owner.api, owner.app) as web:
            wait_until(lambda: web.get("").is_success, "the app to listen")
    return made


@pytest.fixture
def web(owners):
    with visiting(owners[0].api, owners[0].app) as web:
        yield web


def test_a_request_arrives_with_the_browsers_host_and_without_the_prefix(web):
    got = web.get("a%2Fb/%7E?x=%20", headers={"X-Forwarded-For": "192.0.2.1"}).json()
    assert (got["uri"], got["headers"]["Host"]) == ("/a%2Fb/%7E?x=%20", web.base_url.netloc.decode())
    assert not {"Cookie", "X-Forwarded-For"} & got["headers"].keys()
    assert web.get("?status=302&h=Location: /login").headers["Location"] == f"{web.base_url.path}login"
    assert web.get(str(web.base_url)[:-1] + "?x=1").headers["Location"] == f"{web.base_url.path}?x=1"
    stray = web.get(web.base_url.join("/static/a.css"), headers={"Referer": str(web.base_url)}, follow_redirects=True)
    assert stray.json()["uri"] == "/static/a.css"


def test_a_port_can_keep_its_prefix(owners):
    owner = owners[0]
    ok(owner.api.patch(f"/containers/{owner.app['id']}/ports/8001", json={"keep_prefix": True}))
    with visiting(owner.api, owner.app, 8001) as web:
        assert web.get("x").json()["uri"] == f"/c/{owner.app['id']}/8001/x"


def test_requests_reuse_a_connection(web):
    assert len({web.get("").json()["peer_port"] for _ in range(20)}) <= 3


def test_an_upload_arrives_whole_and_a_cut_download_fails(web):
    data = os.urandom(5_000_000)
    for content in (data, iter([data[:7], data[7:]])):
        got = web.put("", content=content, headers={"Content-Encoding": "gzip"}).json()
        assert got["sha256"] == hashlib.sha256(data).hexdigest()
    with pytest.raises(httpx.TransportError):
        web.get("cut")


def test_a_download_that_nobody_reads_stops_its_sender(web):
    with web.stream("GET", "endless"):
        readings = []

        def stalled():
            readings.append(int(web.get("sent").text))
            assert readings[-1] < 128  # MiB: all the sockets' buffers on the way
            return readings[-8:] == [readings[-1]] * 8

        wait_until(stalled, "the sender to stall")


def test_a_websocket_keeps_its_subprotocol_and_carries_a_large_message(web):
    with socket_of(web, subprotocols=["one", "two"], max_size=None) as socket:
        socket.send(sent := os.urandom(6_000_000))
        assert (socket.subprotocol, socket.recv() == sent) == ("two", True)
    with pytest.raises(InvalidStatus, match="403"):
        socket_of(web, origin=f"http://127.0.0.1:{web.base_url.port + 1}").__enter__()


def test_an_app_gets_only_its_own_cookies_and_touches_no_others(web):
    asked = [
        "Set-Cookie: mine=1; Path=/; Domain=127.0.0.1; HttpOnly",
        "Set-Cookie: gpuyard-visit=forged",
        "Set-Cookie: =gpuyard-visit=forged",
        'Clear-Site-Data: "cookies"',
        "Strict-Transport-Security: max-age=999",
        "Service-Worker-Allowed: /",
    ]
    headers = web.get("", params={"h": asked}).headers
    assert headers.get_list("Set-Cookie") == [f"mine=1; HttpOnly; Path={web.base_url.path}"]
    assert headers["Service-Worker-Allowed"] == web.base_url.path
    assert not {"clear-site-data", "strict-transport-security", "access-control-allow-origin"} & headers.keys()
    sent = f"mine=of-a-neighbour; session=of-another-site; gpuyard-visit=stale; {web.cookie}; mine=1"
    assert web.get("", headers={"Cookie": sent}).json()["headers"]["Cookie"] == "mine=1"


def test_a_cookie_and_a_ticket_open_one_port_on_one_origin(owners, web):
    own, other = owners
    elsewhere = httpx.URL(ticket(other.api, other.app))
    for url in (
        web.base_url.join(f"/c/{own.app['id']}/8001/"),
        web.base_url.join(f"/c/{other.app['id']}/8000/"),
        elsewhere.join(web.base_url.path),
    ):
        assert web.get(url, headers={"Cookie": web.cookie}).status_code == 401
    assert web.get(web.base_url.join(elsewhere.path)).status_code == 403
    used = ticket(own.api, own.app, path="//example.org/x")
    assert web.get(used).next_request.url.host == "127.0.0.1"
    assert web.get(used).status_code == 401


@pytest.mark.parametrize("ending", ["unshared", "left-project", "disabled", "signed-out"])
def test_a_guests_websocket_closes_with_their_right(real, owners, ending):
    owner, admin, guest = owners[0], real.hub.admin, real.hub.user(ending, "viewer")
    project = ok(admin.post("/projects", json={"name": ending, "members": [ending, owner.name]}))
    port = f"/containers/{owner.app['id']}/ports/8000"
    ok(owner.api.patch(port, json={"project_ids": [project["id"]]}))
    with visiting(guest, owner.app) as web, socket_of(web) as socket:
        socket.send("hello")
        assert socket.recv() == "hello"
        match ending:
            case "unshared":
                ok(owner.api.patch(port, json={"project_ids": []}))
            case "left-project":
                ok(admin.patch(f"/projects/{project['id']}", json={"members": [owner.name]}))
            case "disabled":
                ok(admin.patch(f"/users/{ok(guest.get('/me'))['user']['id']}", json={"disabled": True}))
            case "signed-out":
                ok(guest.delete("/tokens/current"))
        with pytest.raises(ConnectionClosed):
            socket.recv(20)
        assert web.get("").status_code == 401


def test_a_page_says_why_it_waits_and_tries_again(real, owners):
    api = owners[0].api
    container = real.running(api, name="<b>idle</b>")
    with visiting(api, container) as web:
        assert "Nothing in the container listens on port 8000" in web.get("", headers=NAVIGATION).text
        ok(api.post(f"/containers/{container['id']}/stop"))
        page = web.get("", headers=NAVIGATION)
        assert (page.status_code, 'http-equiv="refresh"' in page.text) == (503, True)
        assert "&lt;b&gt;idle&lt;/b&gt; is not running" in page.text


def test_a_template_skips_an_entry_point_that_would_fail(real):
    real.server.engine.make_image("lab/fussy:1", changes=['ENTRYPOINT ["false"]'])
    template = {"name": "Fussy", "image": "lab/fussy:1", "command": ["true"], "skip_entrypoint": True, "gpus": 0}
    template_id = ok(real.hub.admin.post("/templates", json=template))["id"]
    container = ok(real.hub.admin.post("/containers", json={"template_id": template_id}))
    assert real.hub.await_state(container, "stopped")["exit_code"] == 0


def signed_in(page, hub_url, client, path):
    page.goto(f"{hub_url}{path}#token={client.headers['Authorization'].removeprefix('Bearer ')}")


def template_on(real, name, image):
    (template,) = (each for each in ok(real.hub.admin.get("/templates"))["items"] if each["name"] == name)
    return ok(real.hub.admin.put(f"/templates/{template.pop('id')}", json=template | {"image": image}))["id"]


def idle_s(api, container):
    return ok(api.get(f"/containers/{container['id']}/load"))["idle_s"] or 0


def test_the_shell_template_stays_up_and_typing_in_it_counts_as_use(real):
    api = real.hub.user("student-02")
    container = ok(api.post("/containers", json={"template_id": template_on(real, "Shell", BUSYBOX)}))
    assert len(real.hub.await_state(container, "running")["gpu_uuids"]) == 1
    url = ok(api.post(f"/containers/{container['id']}/exec", json={"terminal": {}}))["url"]
    with connect(f"ws{url[4:]}", proxy=None) as terminal:
        wait_until(lambda: idle_s(api, container) >= 4, "an open terminal to be idle")
        terminal.send(b"x")
        wait_until(lambda: idle_s(api, container) < 4, "a key to count")
    ok(api.delete(f"/containers/{container['id']}"))


def test_two_clicks_start_a_jupyterlab_that_runs_a_cell_and_is_idle_only_between_cells(real, image, page):
    template_on(real, "JupyterLab", image)
    signed_in(page, real.hub.url, api := real.hub.user("student-01"), "/containers")
    page.get_by_role("button", name="JupyterLab").click()
    button(page.get_by_role("dialog"), "Start").click()

    page.locator(".jp-LauncherCard[data-category=Notebook]").click(timeout=90_000)
    expect(page.get_by_text("| Idle")).to_be_visible()
    name, wheel = wheel_of("answer", "VALUE = 6 * 7")
    page.locator(".jp-Cell .cm-content").fill(
        f"open({name!r}, 'wb').write(bytes.fromhex({wheel.hex()!r}))\n"
        f"!pip install -q {name} && python -c 'import answer; print(\"got\", answer.VALUE)'\n"
        "import os; print('on', os.environ['NVIDIA_VISIBLE_DEVICES'])"
    )
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".jp-OutputArea").first).to_contain_text(re.compile(r"got 42\s+on GPU-"))
    assert urlsplit(page.url).port != real.hub.port

    (container,) = ok(api.get("/containers"))["items"]
    wait_until(lambda: idle_s(api, container) > METER_INTERVAL_S + 3, "the open tab to be idle", 120)
    page.locator(".jp-Cell .cm-content").last.fill("import time; time.sleep(600)")
    page.keyboard.press("Shift+Enter")
    expect(page.get_by_text("| Busy")).to_be_visible()
    page.close()
    # The first look also sees the cell begin, so only the second shows that being busy is enough.
    for _ in range(2):
        wait_until(lambda: idle_s(api, container) >= 3, "a pause between two looks")
        wait_until(lambda: idle_s(api, container) < 3, "the waiting cell to count")
    ok(api.delete(f"/containers/{container['id']}"))


def test_a_shared_link_signs_in_and_comes_back_to_its_path(real, owners, page):
    owner, guest = owners
    signed_in(page, real.hub.url, owner.api, f"/containers/{owner.app['id']}?tab=ports")
    button(page, "Add port").click()
    page.get_by_role("dialog").get_by_label("Port", exact=True).fill("8000")
    button(page.get_by_role("dialog"), "Add port").click()
    row = page.get_by_role("listitem").filter(has_text="Port 8000")
    button(row, "Share").click()
    expect(page.get_by_role("dialog")).to_contain_text("can run any code as member1")
    page.get_by_label("Users").fill(f"{guest.name},")
    button(page, "Save").click()
    expect(row).to_contain_text("Shared with member2")

    page.evaluate("localStorage.clear()")
    bookmark = str(httpx.URL(ticket(owner.api, owner.app)).join(f"/c/{owner.app['id']}/8000/a%20b/x.html?y=%2F#z"))
    page.goto(bookmark)
    page.get_by_label("Username").fill(guest.name)
    page.get_by_label("Password").fill(PASSWORD)
    button(page, "Sign in").click()
    expect(page.get_by_text("the secret")).to_be_visible()
    assert page.url == bookmark
    page.goto(f"{real.hub.url}/containers")
    expect(link(page.get_by_role("list", name="Shared with you"), "Open")).to_be_visible()


# What a page gets of another, by each way that browsers have. False: nothing.
WAYS = """async ([target, hub]) => {
  const options = { credentials: "include" };
  const read = (url) => fetch(url, options).then((answer) => answer.ok, () => false);
  const add = (tag, fields) => document.body.appendChild(Object.assign(document.createElement(tag), fields));
  const loaded = (tag, fields) => new Promise((done) => add(tag, { ...fields, onload: done, onerror: done }));
  const opens = (url) => new Promise((done) =>
    Object.assign(new WebSocket(url.replace("http", "ws")), { onopen: () => done(true), onerror: () => done(false) }));
  const here = location.origin + new URL(target).pathname;

  let shown = false;
  onmessage = () => (shown = true);
  await loaded("script", { src: target + "secret.js" });
  await loaded("iframe", { src: target + "secret.html" });
  await fetch(target + "posted", { ...options, method: "POST", mode: "no-cors" }).catch(() => null);
  const frame = add("iframe", { name: "answer" });
  await new Promise((done) => {
    frame.onload = done;
    add("form", { method: "POST", action: target + "posted", target: "answer" }).submit();
  });
  return {
    fetch: await read(target),
    fetchHere: await read(here),
    socket: await opens(target + "socket"),
    socketHere: await opens(here + "socket"),
    script: !!window.secret,
    frame: shown,
    hub: await read(hub + "/api/v1/me"),
    token: localStorage.getItem("gpuyard.token") !== null,
    cookies: document.cookie.includes("gpuyard"),
  };
}"""


# Under a name that is not localhost, plain HTTP gets no Sec-Fetch headers. The last case leaves the hub changed.
@pytest.mark.parametrize(
    ("host", "domain"), [("127.0.0.1", None), ("hub.test", None), ("localhost", "pages.localhost")]
)
def test_one_owners_page_gets_nothing_of_anothers_nor_of_the_hub(real, owners, page, host, domain):
    if domain:
        real.hub.stop()
        real.hub.start(gateway_domain=domain)
        real.hub.await_status(real.server, "online")
    author, viewer = owners
    hub_url = f"http://{host}:{real.hub.port}"
    ok(author.api.patch(f"/containers/{author.app['id']}/ports/8000", json={"users": [viewer.name]}))

    def show(owner):
        signed_in(page, hub_url, viewer.api, f"/open/{owner.app['id']}/8000/index.html")
        expect(page.get_by_text("the secret")).to_be_visible()
        return page.url.removesuffix("index.html")

    def changes_seen():
        seen = page.evaluate("fetch('.').then((answer) => answer.json())")["seen"]
        return [line for line in seen if not line.startswith("GET")]

    target = show(viewer)
    page.evaluate("fetch('?h=Set-Cookie: private=1; Path=/').then(() => document.cookie = 'scripted=1; path=/')")
    own = page.evaluate(WAYS, [target, hub_url])
    assert {way for way, worked in own.items() if not worked} == {"hub", "token", "cookies"}
    before = changes_seen()
    assert "POST /posted" in before

    assert urlsplit(show(author)).netloc != urlsplit(target).netloc
    assert (urlsplit(page.url).port == real.gateway_port) == bool(domain)
    assert [way for way, worked in page.evaluate(WAYS, [target, hub_url]).items() if worked] == []
    assert "Cookie" not in page.evaluate("fetch('.').then((answer) => answer.json())")["headers"]
    show(viewer)
    assert changes_seen() == before
