"""Agents and clients that have several addresses of a hub."""

import http.server
import threading

import pytest

from gpuyard.agent import folder
from gpuyard.agent.link.membership import BadHubAddress, Membership, hub_addresses
from gpuyard.client import Client, HubError, Settings
from gpuyard.client.errors import BadSettings
from gpuyard.client.settings import resolve, save
from gpuyard.protocol.join import STANDBY_HEADER
from tests.backups.test_files import command, refusal
from tests.hub.harness import RunningHub
from tests.lab import free_port
from tests.lab.hub import PASSWORD


class Standby(http.server.BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked += 1
        self.send_response(503)
        self.send_header(STANDBY_HEADER, "1")
        self.end_headers()
        self.wfile.write(b'{"code": "standby", "detail": "This hub is a standby."}')

    do_GET = do_POST = answer  # noqa: N815

    def log_message(self, *_):
        pass


@pytest.fixture
def standby(cleanup):
    server = cleanup.enter_context(http.server.HTTPServer(("127.0.0.1", 0), Standby))
    server.asked, server.url = 0, f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    cleanup.callback(server.shutdown)
    return server


@pytest.fixture
def hub(cleanup, tmp_path):
    cleanup.callback((hub := RunningHub(tmp_path / "hub")).close)
    return hub


def test_an_agent_joins_past_a_standby_and_a_dead_address_and_can_be_given_others(hub, standby, tmp_path):
    dead, agent = f"http://127.0.0.1:{free_port()}", ["agent", "--join-only", "--data", tmp_path / "agent"]
    token = ["--token", hub.invite()["token"]]
    said = refusal(*agent, *token, "--hub", f"{standby.url},{dead}")
    assert ("is a standby" in said, f"{dead} cannot be reached" in said) == (True, True)
    assert command(*agent, *token, "--hub", standby.url, "--hub", hub.url).exit_code == 0
    assert "it is a standby" in refusal(*agent, "--hub", f"{standby.url},{dead}")
    assert folder.read(tmp_path / "agent/membership.json", Membership).hubs == (standby.url, hub.url)
    assert command(*agent, "--hub", f"{dead}/, {hub.url}").exit_code == 0
    assert folder.read(tmp_path / "agent/membership.json", Membership).hubs == (dead, hub.url)


@pytest.mark.parametrize(
    "text", ["https://a,", "https://a,http://b", "https://a,b", ",".join(f"https://h{n}" for n in range(9))]
)
def test_each_of_an_agent_s_addresses_is_checked(text):
    with pytest.raises(BadHubAddress):
        hub_addresses(text, plain_http=False)


def test_a_client_finds_the_active_hub_even_for_a_request_that_it_never_repeats_and_stays_with_it(hub, standby):
    token = hub.admin.headers["Authorization"].removeprefix("Bearer ")
    with Client(f"http://127.0.0.1:{free_port()},{standby.url},{hub.url}", token) as client:
        assert client.tokens.create("admin", PASSWORD).token
        client.check()
        assert (client.url, standby.asked) == (hub.url, 1)


def test_a_client_with_no_active_hub_says_what_the_standby_said(standby, monkeypatch):
    monkeypatch.setattr("gpuyard.client.connection.TAKEOVER_WAIT_S", 0)
    with (
        Client(f"http://127.0.0.1:{free_port()},{standby.url}", "t") as client,
        pytest.raises(HubError, match="standby"),
    ):
        client.me()


def test_a_saved_token_goes_to_the_addresses_of_its_sign_in_and_to_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    save(Settings(url="https://a", other_urls=("https://b",), token="secret"))
    tokens = [resolve(url, None, None, False).token for url in (None, "b", "b,a", "a,c")]
    assert tokens == ["secret", "secret", "secret", None]
    with pytest.raises(BadSettings, match="all https or all http"):
        resolve("https://a,http://b", None, None, False)
    with pytest.raises(BadSettings, match="http://b is not encrypted"):
        resolve("http://127.0.0.1,http://b", None, None, False).check_safe_for_passwords()
