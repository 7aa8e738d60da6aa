"""What a hub behind a proxy tells others, and the set-ups that it refuses."""

import contextlib
import re

import pytest
from click.testing import CliRunner

from gpuyard.cli.main import main
from gpuyard.protocol.join import JoinToken
from tests.deploy.front import GUIDE, Front
from tests.hub.harness import RunningHub, ok, refused
from tests.lab import gpuyard, postgres, wait_until


def test_the_hop_can_be_encrypted_and_servers_are_then_not_told_to_expect_the_hubs_own_certificate(
    cleanup, tmp_path, monkeypatch
):
    front = Front(cleanup, tmp_path)
    hub = cleanup.enter_context(contextlib.closing(RunningHub(tmp_path / "hub", front.hub_port)))
    hub.stop()
    monkeypatch.setattr("gpuyard.hub.options.is_loopback", lambda _: False)
    hub.start(host="127.0.0.11", url=front.url, trusted_proxy=("127.0.0.1",))
    lines = re.search(r"```nginx\n(.*?)```", GUIDE, re.S)[1]
    lines = lines.replace("/etc/ssl/gpuyard/hub-ca.pem", str(hub.inside.authority.ca_file))
    front.start_nginx(lambda text: text.replace("http://", "https://").replace("\nhttp {", f"\nhttp {{\n{lines}"))
    invitation = ok(front.browser().post("/api/v1/join-tokens", json={}, headers=hub.admin.headers))
    assert "--pinnedpubkey" not in invitation["install_command"]
    assert JoinToken.parse(invitation["token"]).ca_fingerprint is None


def test_a_proxy_that_ends_tls_for_the_hub_alone_is_named_as_the_cause(cleanup, tmp_path):
    hub = cleanup.enter_context(contextlib.closing(RunningHub(tmp_path / "hub")))
    hub.stop()
    hub.start(url="https://gpu.example.org")
    assert "--gateway-url" in refused(hub.admin.get("/ssh"), 409, "no-gateway-url")


@pytest.mark.parametrize("command", [["hub"], ["service", "install", "hub"]])
@pytest.mark.parametrize(
    ("flag", "words"), [("--trusted-proxy=nginx", "no IP address"), ("--url=https://example.org/gpus", "below a path")]
)
def test_a_flag_that_would_silently_not_work_is_refused(command, flag, words, tmp_path):
    harmless = ["--init-only"] if command == ["hub"] else ["--no-start", "--user=root", "--unit-dir", tmp_path]
    done = gpuyard(*command, *harmless, "--data", tmp_path / "hub", flag)
    assert (done.returncode, words in done.stderr) == (2, True)


def test_nginx_passes_a_standby_by_and_follows_a_failover(cleanup, tmp_path):
    front, shared = (
        Front(cleanup, tmp_path),
        ["--database", postgres.shared().database(), "--files", tmp_path / "files"],
    )
    first = front.start_hub(11, tmp_path / "first", *shared)
    front.start_nginx()
    api = front.signed_in(first)
    second = front.start_hub(12, tmp_path / "second", *shared)

    def roles():
        return sorted((hub["role"], hub["problem"]) for hub in ok(api.get("/hubs"))["items"])

    second.wait_until(lambda: roles() == [("active", None), ("standby", None)], "a standby", 90)
    env = {"GPUYARD_URL": front.url, "GPUYARD_TOKEN": api.headers["Authorization"].split()[1]}
    listed = CliRunner().invoke(main, ["hubs"], env=env | {"GPUYARD_CA_FILE": str(front.authority.ca_file)})
    assert [line.split()[1] for line in listed.stdout.splitlines()] == ["ROLE", "active", "standby"]
    assert re.fullmatch(r"The database is postgresql\S+\.\n", listed.stderr)
    assert postgres.DATABASE_PASSWORD not in listed.output
    for number in range(4):  # nginx takes the two in turn
        ok(api.post("/projects", json={"name": f"project-{number}"}))
    wait_until(lambda: re.search(r"POST /api/v1/projects 201 .* 503, 201", front.logs()), "one to meet the standby")
    first.kill()
    second.wait_until(lambda: api.get("/projects").is_success, "the standby to take over", 90)
    assert len(ok(api.get("/projects"))["items"]) == 4
    assert ok(api.get("/ssh"))["port"] == front.gateway_port + 1
    assert front.browser().get(f"https://pages.example.org:{front.port}/healthz").is_success
