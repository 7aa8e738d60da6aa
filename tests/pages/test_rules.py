"""Templates and shares at the hub, through the CLI where it has a command for them."""

import json
import ssl

import httpx
import pytest
from click.testing import CliRunner

from gpuyard.cli.main import main
from gpuyard.hub.address import Address
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.hub.options import Options
from tests.hub.harness import RunningHub, ok, refused


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    hub = RunningHub(tmp_path_factory.mktemp("hub"))
    hub.puppet_server = hub.server()
    hub.owner, hub.guest = hub.user("member1"), hub.user("member2")
    yield hub
    hub.close()


def gpuyard(hub, client, *args, fails=False):
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": client.headers["Authorization"].removeprefix("Bearer ")}
    result = CliRunner().invoke(main, args, env=env, catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return json.loads(result.stdout) if "--json" in args else result.output


def start(hub, *args):
    return gpuyard(hub, hub.owner, "run", "--detach", "--wait", "--json", *args)


def test_each_first_template_listens_on_loopback_alone(hub):
    templates = gpuyard(hub, hub.guest, "templates", "--json")[:4]
    assert [each["name"] for each in templates] == ["JupyterLab", "VS Code", "TensorBoard", "Shell"]
    assert all("127.0.0.1" in each["command"][-1] for each in templates[:3])


def test_a_container_keeps_what_its_template_was(hub):
    flags = "--port", "7860", "--keep-prefix", "--gpus", "0", "--skip-entrypoint", "-e", "ROOT={base_path}", "-e", "A=1"
    gpuyard(hub, hub.admin, "templates", "add", "My demo", "demo:1", *flags, "--", "serve", "{port}", "{other}")
    container = start(hub, "--template", "my-demo", "-e", "A=2")
    path = f"/c/{container['id']}/7860/"
    spec = hub.puppet_server.order(container).spec
    assert (spec.image, spec.command, spec.skip_entrypoint) == ("demo:1", ("serve", "7860", "{other}"), True)
    assert (spec.env, spec.gpu_uuids, spec.app.base_path) == ({"ROOT": path, "A": "2"}, (), path)

    gpuyard(hub, hub.admin, "templates", "change", "my demo", "--image", "demo:2", "--port", "80")
    assert "demo:2" in gpuyard(hub, hub.guest, "templates", "show", "mydemo")
    gpuyard(hub, hub.admin, "templates", "delete", "My demo", "--yes")
    now = ok(hub.owner.get(f"/containers/{container['id']}"))
    assert (now["image"], now["template_name"], now["app"]["port"]) == ("demo:1", "My demo", 7860)
    refused(hub.owner.post("/containers", json={"template_id": now["template_id"]}), 422, "no-such-template")


def test_a_request_overrides_its_template(hub):
    container = start(hub, "-t", "tensorboard", "--gpus", "1", "--", "tensorboard", "--port={port}")
    assert (container["image"], container["gpus"]) == ("tensorflow/tensorflow:2.19.0", 1)
    assert container["command"] == ["tensorboard", "--port=6006"]
    assert start(hub, "mine:1", "-t", "tensorboard")["image"] == "mine:1"
    assert start(hub, "-t", "tensorboard", "--gpu-share", "0.5")["gpu_share"] == 0.5
    assert "needs an image" in refused(hub.owner.post("/containers", json={}), 422, "invalid")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "jupyterlab"}, "already a template"),
        ({"command": ["serve", "{port}"]}, "needs a port"),
        ({"skip_entrypoint": True}, "needs a command"),
        ({"env": {"NVIDIA_VISIBLE_DEVICES": "all"}}, "set by gpuyard"),
    ],
)
def test_a_template_that_cannot_work_is_refused(hub, fields, cause):
    assert cause in hub.admin.post("/templates", json={"name": "new", "image": "demo", **fields}).json()["detail"]


def test_a_share_opens_one_port_until_it_is_withdrawn(hub):
    container = start(hub, "-t", "tensorboard", "--name", "charts")
    ports = f"/containers/{container['id']}/ports"
    refused(hub.guest.post(f"{ports}/6006/tickets"), 404, "no-such-container")
    assert "no user named nobody" in gpuyard(
        hub, hub.owner, "ports", "share", "charts", "-u", "nobody", "-y", fails=True
    )
    gpuyard(hub, hub.owner, "ports", "share", "charts", "--user", "Member2", "--yes")
    assert hub.log("port.share")[0]["detail"] == "Port 6006, shared with member2."
    assert [port["users"] for port in gpuyard(hub, hub.owner, "ports", "list", "charts", "--json")] == [["member2"]]
    assert "member1/charts" in gpuyard(hub, hub.guest, "ports", "shared")

    url = gpuyard(hub, hub.guest, "open", "member1/charts", "--ticket").strip()
    assert httpx.get(url, verify=False).headers["Location"] == f"/c/{container['id']}/6006/"
    assert (hub.log("port.open")[0]["actor"], hub.log("port.open")[0]["target"]) == ("member2", "charts")
    refused(hub.guest.post(f"{ports}/22/tickets"), 404, "no-such-container")
    refused(hub.guest.patch(f"{ports}/6006", json={"users": ["admin"]}), 404, "no-such-container")

    gpuyard(hub, hub.owner, "ports", "unshare", "charts")
    assert gpuyard(hub, hub.guest, "ports", "shared", "--json") == []
    refused(hub.guest.post(f"{ports}/6006/tickets"), 404, "no-such-container")


def test_a_disabled_owner_shares_nothing_and_nobody_shares_with_a_strange_project(hub):
    owner, guest = hub.user("member3"), hub.user("member4")
    port = f"/containers/{hub.run(owner, gpus=0)['id']}/ports/80"
    project = ok(hub.admin.post("/projects", json={"name": "vision-lab", "members": ["member4"]}))
    refused(owner.patch(port, json={"project_ids": [project["id"]]}), 422, "no-such-project")
    ok(owner.patch(port, json={"users": ["member4"]}))
    assert len(ok(guest.get("/shared-ports"))["items"]) == 1
    ok(hub.admin.patch(f"/users/{ok(owner.get('/me'))['user']['id']}", json={"disabled": True}))
    refused(guest.post(f"{port}/tickets"), 404, "no-such-container")


def test_the_gateways_own_pages_are_in_the_browsers_language(hub):
    container = hub.run(hub.owner, gpus=0, name="<b>{0}")
    ticket = ok(hub.owner.post(f"/containers/{container['id']}/ports/80/tickets"))["url"]

    def page(url, languages):
        return web.get(url, headers={"Accept": "text/html", "Accept-Language": languages}).text

    with httpx.Client(verify=False) as web:
        address = web.get(ticket).next_request.url
        assert "<p>&lt;b&gt;{0} 正在啟動。" in page(address, "zh-HK,en;q=0.8")
        assert '<html lang="zh-Hans">' in page(address, "de, zh;q=0.9")
        assert "<h1>Starting</h1>" in page(address, "en-GB,zh-TW;q=0.9")
        assert "此链接已被使用" in page(ticket, "zh-CN")


def test_a_bookmark_leads_to_the_hub_also_after_its_restart(hub):
    container = hub.run(hub.owner, gpus=0)
    ticket = httpx.URL(ok(hub.owner.post(f"/containers/{container['id']}/ports/80/tickets"))["url"])
    hub.stop()
    hub.start()
    assert ok(hub.admin.post(f"/containers/{hub.run(gpus=0, wait=True)['id']}/ports/80/tickets"))  # the gateway is up
    answer = httpx.get(ticket.join(f"/c/{container['id']}/80/lab?x=1"), headers={"Accept": "text/html"}, verify=False)
    assert answer.headers["Location"] == f"{hub.url}/open/{container['id']}/80/lab?x=1"


def test_the_hubs_own_certificate_covers_every_owners_subdomain(tmp_path):
    names = Address(Options(data=tmp_path, gateway_domain="pages.example.org"), 8470).host_names
    authority = OwnAuthority(tmp_path / "tls", names)
    server_side = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    server_side.load_cert_chain(authority.certificate_file, authority.key_file)
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    server = server_side.wrap_bio(up, down, server_side=True)
    trusting = ssl.create_default_context(cafile=authority.ca_file)
    client = trusting.wrap_bio(down, up, server_hostname="0123456789abcdef.pages.example.org")
    for end in (client, server):
        with pytest.raises(ssl.SSLWantReadError):
            end.do_handshake()
    client.do_handshake()
    assert ("DNS", "*.pages.example.org") in client.getpeercert()["subjectAltName"]
