"""What a working hub never does: drop connections, answer like something else, or come from the future."""

import http.server
import json
import subprocess
import sys
import threading

import pytest

from gpuyard.client import BadSettings, Client, HubError, Settings, Unreachable, WaitTimedOut, waiting
from gpuyard.client.settings import hub_url
from tests.lab import free_port

CONTAINER = {"id": "a" * 16, "name": "train", "owner": "admin", "image": "ubuntu", "state": "running"}
DROP = None


class Scripted(http.server.BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.path, self.headers["Idempotency-Key"]))
        if (answer := self.server.answers.pop(0)) is not DROP:
            status, body = answer
            self.send_response(status)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    do_GET = do_POST = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def script(cleanup):
    """script(answers...) gives a client, and the list of the requests that arrive."""

    def serve(*answers):
        server = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Scripted))
        server.answers, server.requests = list(answers), []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        cleanup.callback(server.shutdown)
        settings = Settings(url=f"http://127.0.0.1:{server.server_port}", token="secret")
        return cleanup.enter_context(Client.from_settings(settings)), server.requests

    return serve


def test_a_creation_whose_answer_is_lost_is_sent_again_under_the_same_key(script):
    client, requests = script(DROP, (502, "Bad Gateway"), (201, CONTAINER), (201, CONTAINER))
    assert client.containers.run("ubuntu").name == "train"
    client.containers.run("ubuntu")
    keys = [key for _, key in requests]
    assert keys[0] == keys[1] == keys[2] != keys[3]


def test_a_wait_outlasts_a_hub_that_is_away_but_not_its_timeout_a_refusal_or_its_patience(script, monkeypatch, caplog):
    monkeypatch.setattr("gpuyard.client.connection._RETRY_PAUSES_S", ())
    monkeypatch.setattr(waiting, "_FIRST_PAUSE_S", 0)
    running, stopped = (200, CONTAINER), (200, CONTAINER | {"state": "stopped"})
    away, refusal = ((status, {"code": "no", "detail": f"It said {status}."}) for status in (503, 403))

    def wait(*later, timeout_s=None):
        return script(running, *later)[0].containers.wait_until_ended(CONTAINER["id"], timeout_s=timeout_s)

    assert wait(DROP, (502, "Bad Gateway"), away, running, stopped).state == "stopped"
    assert caplog.messages == ["The hub is not answering; waiting up to 10 minutes for it.", "The hub is back."]
    with pytest.raises(WaitTimedOut, match="train is still running after 0 s"):
        wait(timeout_s=0)
    with pytest.raises(HubError, match="403"):
        wait(away, refusal)
    idle, busy = ((200, {"folder": "/backups", "running": each}) for each in (False, True))
    with pytest.raises(HubError, match="stopped before the backup was made"):
        script(idle, busy, busy, DROP, idle)[0].backups.make()
    monkeypatch.setattr(waiting, "PATIENCE_S", 0)
    with pytest.raises(Unreachable):
        wait(DROP)


def test_a_change_with_no_key_is_never_sent_twice(script):
    client, requests = script((200, CONTAINER), DROP)
    with pytest.raises(Unreachable, match="closed the connection"):
        client.containers.stop(CONTAINER["id"])
    assert len(requests) == 2


def test_every_page_is_fetched_and_a_newer_hubs_fields_and_states_are_kept(script):
    newer = {**CONTAINER, "state": "hibernating", "carbon_g": 12}
    client, requests = script((200, {"items": [CONTAINER], "next": "a&b"}), (200, {"items": [newer], "next": None}))
    containers = client.containers.list()
    assert [container.state for container in containers] == ["running", "hibernating"]
    assert containers[1].raw == newer
    assert requests[1][0].endswith("cursor=a%26b")


@pytest.mark.parametrize("answer", [(200, "<html>"), (404, "<html>"), (302, ""), (200, {"other": 1}), (500, [])])
def test_another_program_at_the_address_is_said_to_be_no_hub(script, answer):
    client, _ = script(answer)
    with pytest.raises(Unreachable, match="did not answer as a gpuyard hub"):
        client.servers.list()


def test_https_to_a_plain_port_names_the_scheme(script):
    plain, _ = script()
    with pytest.raises(Unreachable, match="does not speak TLS"):
        Client.from_settings(Settings(url=plain.url.replace("http", "https"))).check()


def test_a_closed_port_is_one_sentence_with_the_address():
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(Unreachable, match=f"The hub at {url} cannot be reached"):
        Client.from_settings(Settings(url=url)).check()


@pytest.mark.parametrize("url", ["http://127.0.0.1:1", "http://[::1]:1", "http://localhost:1", "https://hub.example"])
def test_a_password_may_go_over_loopback_or_tls(url):
    assert Settings(url=url).check_safe_for_passwords() is None


@pytest.mark.parametrize("url", ["http://hub.example", "http://192.0.2.1", "http://127.0.0.1.example"])
def test_a_password_goes_unencrypted_to_another_machine_only_when_allowed(url):
    with pytest.raises(BadSettings, match="--plain-http"):
        Settings(url=url).check_safe_for_passwords()
    Settings(url=url, plain_http=True).check_safe_for_passwords()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" https://Hub.Example:8470/servers?view=gpu#top\n", "https://hub.example:8470"),
        ("hub.example:8470", "https://hub.example:8470"),
        ("localhost:8470", "http://localhost:8470"),
        ("http://[::1]:8470/api/v1/", "http://[::1]:8470"),
    ],
)
def test_an_address_is_read_as_people_paste_it(typed, meant):
    assert hub_url(typed) == meant


@pytest.mark.parametrize("typed", ["ftp://hub", "http://", "http://hub:port", "http://hub:99999", "a..b", "x" * 10_000])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(BadSettings, match="is not a hub's address"):
        hub_url(typed)


def test_the_client_loads_nothing_of_the_hub_or_the_agent():
    code = "import sys, gpuyard.client; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in modules if name.startswith(("gpuyard.hub", "gpuyard.agent", "fastapi", "aiohttp"))] == []
