"""Everything through a real nginx. The agent's namespace reaches no other port, and the first upstream is down."""

import contextlib
import hashlib
import json
import os
import re
import socket
from types import SimpleNamespace

import pytest

from gpuyard.client import Client
from gpuyard.hub.api.bodies import MAX_BODY_BYTES
from tests.deploy.front import NAMES, Front
from tests.hub.harness import ok
from tests.lab import BUSYBOX, GPUYARD, Engine, Process, wait_until
from tests.lab.database import with_tables
from tests.lab.hub import PASSWORD
from tests.lab.jupyter import make_jupyter_image
from tests.lab.nvml import FakeDriver


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with contextlib.ExitStack() as stack:
        engine, front = stack.enter_context(Engine()), Front(stack, folder)
        hub = front.start_hub(12, with_tables(folder / "hub"))
        front.start_nginx()
        api = front.signed_in(hub)
        invitation = ok(api.post("/join-tokens", json={}))
        engine.namespace.reach(front.port)
        (folder / "hosts").write_text(f"127.0.0.1 localhost {' '.join(NAMES)}\n")
        with_names = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', folder / "hosts"]
        argv = [*with_names, *GPUYARD, *invitation["agent_command"].split()[1:], "--data", folder / "agent"]
        env = FakeDriver(folder / "driver", gpus=1).env | {"SSL_CERT_FILE": front.authority.ca_file}
        agent = stack.enter_context(Process(engine.wrap(argv), folder / "agent.log", env))
        client = Client(front.url, api.headers["Authorization"].split()[1], ca_file=front.authority.ca_file)
        stack.enter_context(client)
        agent.wait_until(lambda: [each.status for each in client.servers.list()] == ["online"], "the server")
        (template,) = (each for each in ok(api.get("/templates"))["items"] if each["name"] == "JupyterLab")
        id_ = template.pop("id")
        ok(api.put(f"/templates/{id_}", json=template | {"image": make_jupyter_image(engine)}))
        lab = client.containers.wait_until_started(ok(api.post("/containers", json={"template_id": id_}))["id"])
        yield SimpleNamespace(front=front, api=api, client=client, lab=lab, invitation=invitation)


def test_the_line_from_add_server_names_the_proxy_and_its_files_come_through(site):
    url, browser = site.front.url, site.front.browser()
    assert re.fullmatch(rf"curl -fsS {url}/install.sh \| \S+ sh -s -- {url}", site.invitation["install_command"])
    assert hashlib.sha256(browser.get("/install.whl").content).hexdigest() in browser.get("/install.sh").text


def test_the_browsers_stream_brings_the_servers_row_and_the_page_may_call_the_gateway(site):
    with site.front.socket(f"{site.front.url}/api/v1/live") as stream:
        stream.send(json.dumps({"token": site.api.headers["Authorization"].split()[1]}))
        stream.send(json.dumps({"watch": [site.lab.assigned_server_id]}))
        (row,) = wait_until(lambda: json.loads(stream.recv(30))["servers"])
    assert row["status"] == "online"
    assert "wss://pages.example.org:*" in site.api.get("/me").headers["Content-Security-Policy"]


def test_the_hub_logs_a_clients_own_address_and_not_one_that_it_claims(site):
    body, claim = {"username": "admin", "password": PASSWORD}, {"X-Forwarded-For": "127.0.0.99"}
    ok(site.front.browser("127.0.0.77").post("/api/v1/tokens", json=body, headers=claim))
    addresses = {entry["address"] for entry in ok(site.api.get("/log"))["items"]}
    assert addresses & {"127.0.0.77", "127.0.0.99"} == {"127.0.0.77"}


def test_a_terminal_answers_and_ssh_greets(site):
    url = ok(site.api.post(f"/containers/{site.lab.id}/exec", json={"terminal": {}}))["url"]
    assert url.startswith(f"https://pages.example.org:{site.front.port}/")
    with site.front.socket(url) as terminal:
        terminal.send(b"tty -s && echo =$((6 * 7))\n")
        shown = bytearray()
        while b"=42" not in shown:
            shown += piece if isinstance(piece := terminal.recv(60), bytes) else b""
    address = site.client.ssh.address()
    with socket.create_connection((address.host, address.port), 30) as ssh:
        assert (ssh.getpeername()[0], ssh.recv(8)) == ("127.0.0.1", b"SSH-2.0-")


def test_a_notebook_runs_a_cell_and_takes_an_upload_larger_than_the_hub_would(site):
    browser, front = site.front.browser(), site.front
    entered = browser.get(ok(site.api.post(f"/containers/{site.lab.id}/ports/8888/tickets", json={}))["url"])
    assert "Secure" in entered.headers["Set-Cookie"]
    base = re.match(r"https://[0-9a-f]+\.pages\.example\.org:\d+/c/\w+/8888", str(entered.next_request.url))[0]
    wait_until(lambda: browser.get(f"{base}/lab").is_success, "JupyterLab", 120)
    own = {"Origin": base.partition("/c/")[0], "X-XSRFToken": browser.cookies["_xsrf"]}
    file = {"type": "file", "format": "text", "content": "x" * 12_000_000}
    ok(browser.put(f"{base}/api/contents/large.txt", json=file, headers=own))
    kernel = ok(browser.post(f"{base}/api/kernels", json={}, headers=own))["id"]
    cookies = {"Cookie": "; ".join(f"{each.name}={each.value}" for each in browser.cookies.jar)}
    with front.socket(f"{base}/api/kernels/{kernel}/channels", additional_headers=own | cookies, open_timeout=90) as ws:
        header = {"msg_id": "1", "msg_type": "execute_request", "session": "1", "version": "5.3"}
        cell = {"code": "len(open('large.txt').read())", "silent": False}
        ws.send(
            json.dumps({"header": header, "parent_header": {}, "metadata": {}, "content": cell, "channel": "shell"})
        )
        result = wait_until(lambda: json.loads(ws.recv(90))["content"].get("data"), "the cell's result", 120)
    assert result == {"text/plain": "12000000"}


def test_a_large_file_goes_up_and_down_and_a_large_roster_reaches_the_hub(site, tmp_path):
    (tmp_path / "up").write_bytes(content := os.urandom(12_000_000))
    site.client.files.upload(tmp_path / "up", "copy", container=site.lab)
    site.client.files.download("copy", tmp_path / "down", container=site.lab)
    assert (tmp_path / "down").read_bytes() == content
    roster = b"username\n" + b" " * 3 * MAX_BODY_BYTES
    answer = site.api.post("/users/import", params={"dry_run": True}, files={"file": ("people.csv", roster)})
    assert answer.status_code != 413
    assert "json" in answer.headers["Content-Type"]


def test_a_tasks_log_arrives_while_it_runs(site):
    task = site.client.tasks.submit(BUSYBOX, ["sh", "-c", "echo first; trap exit TERM; sleep 600 & wait"], gpus=0)
    wait_until(lambda: site.client.tasks.logs(task) == "first\n", "the first line")
    assert site.client.tasks.cancel(task).state in ("cancelling", "cancelled")


def test_nginx_logs_no_ticket_even_where_an_upstream_refuses(site):
    page = f"/containers/{site.lab.id}/ports/8888/tickets"
    secrets = [ok(site.api.post(page, json={}))["url"] for _ in range(2)]  # one tries the dead upstream first
    secrets += [ok(site.api.put("/me/calendar-feed"))["url"]] * 2
    before = site.front.logs()
    for url in secrets:
        assert site.front.browser().get(url).status_code in (200, 303)
    wait_until(lambda: site.front.logs().count("calendar.ics") >= before.count("calendar.ics") + 2)
    assert "GET /enter 303" in site.front.logs()
    assert [url for url in secrets if url[-20:] in site.front.logs()] == []
