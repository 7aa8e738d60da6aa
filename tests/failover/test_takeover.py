"""Two hubs and their agents, as processes, with the product's own timeouts."""

import shlex
import signal
import ssl
from concurrent.futures import ThreadPoolExecutor
from socket import gethostname

import httpx

from gpuyard.agent import folder
from gpuyard.agent.link.membership import Membership
from gpuyard.client import Client
from tests.failover.pair import PairedHub
from tests.hub.harness import ok, refused
from tests.lab import GPUYARD, wait_until
from tests.lab.database import new_postgres
from tests.lab.postgres import shared
from tests.tasks.story import once, submit

BRIEF = ["train", "--minutes", "0"]


def dump(database):
    name = database.rpartition("/")[2]
    tables = shared().ask("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", name)
    return str([shared().ask(f"TABLE {table}", name) for (table,) in tables])


def test_a_standby_with_an_empty_folder_takes_over_from_a_killed_hub_with_its_keys_files_and_agents(
    spawn, tmp_path, make_namespace
):
    database, site = new_postgres(), make_namespace()
    site.reach(shared().port)
    one = PairedHub(spawn, tmp_path / "one", database, "--files", tmp_path / "files", namespace=site).sign_in()
    host_key = ok(one.admin.get("/ssh"))["host_key"]
    two = PairedHub(spawn, tmp_path / "two", database, namespace=site).beside(one)

    trusting = ssl.create_default_context(cafile=one.data / "tls/ca.pem")
    page = httpx.get(f"{two.url}/tasks", headers={"Accept": "text/html"}, verify=trusting)
    assert (page.status_code, "This hub is a standby" in page.text) == (503, True)
    in_chinese = {"Accept": "text/html", "Accept-Language": "zh-CN,zh;q=0.9"}
    assert "这是备用 Hub" in httpx.get(two.url, headers=in_chinese, verify=trusting).text
    assert "is a standby" in refused(two.admin.post("/tasks", json={"image": "busybox"}), 503, "standby")
    assert one.roles() == {one.url: "active", two.url: "standby"}
    assert [entry["target"] for entry in one.log("hub.keys-sent")] == [two.url]
    stored = dump(database)
    for name in ("secret.key", "tls/ca.key", "tls/hub.key", "gateway/ssh_host_key"):
        assert max((one.data / name).read_text().split(), key=len) not in stored

    invitation = ok(one.admin.post("/join-tokens"))
    assert shlex.split(invitation["agent_command"])[2:6] == ["--hub", one.url, "--hub", two.url]
    assert invitation["install_command"].endswith(f"sh -s -- {one.url} --hub {two.url}")
    flags = ["--hub", two.url, "--hub", one.url, "--token", invitation["token"], "--data", tmp_path / "sim", "--idle"]
    spawn(site.wrap([*GPUYARD, "sim", *flags]))
    one.await_online(1)
    assert folder.read(tmp_path / "sim/server-1/agent/membership.json", Membership).hubs == (two.url, one.url)
    ended = once(one, submit(one.admin, command=BRIEF), "succeeded")
    assert one.admin.get(f"/tasks/{ended['id']}/logs").text.startswith("[simulated]")
    running = once(one, submit(one.admin, command=["sleep", "infinity"], env={"SEALED": "with secret.key"}), "running")

    one.process.kill()
    token = one.admin.headers["Authorization"].removeprefix("Bearer ")
    with Client(f"{one.url},{two.url}", token, ca_file=one.data / "tls/ca.pem") as client:
        assert client.me().user.username == "admin"  # it sits out the takeover
    two.await_online(1)
    assert ok(two.admin.get("/ssh"))["host_key"] == host_key
    assert two.admin.get(f"/tasks/{ended['id']}/logs").text.startswith("[simulated]")
    assert once(two, running, "running")["runs"] == running["runs"]
    ok(two.admin.post(f"/tasks/{running['id']}/cancel"))
    once(two, running, "cancelled")
    later = once(two, submit(two.admin, command=BRIEF), "succeeded")
    assert two.admin.get(f"/tasks/{later['id']}/logs").text.startswith("[simulated]")  # through its own gateway
    assert {path.name for path in (tmp_path / "files/results").iterdir()} >= {later["runs"][0]["id"]}
    assert [entry["detail"] for entry in two.log("hub.took-over")] == [f"From {one.url} on {gethostname()}, in term 2."]


def test_a_frozen_hub_loses_the_lock_writes_nothing_when_it_wakes_and_can_take_over_again(spawn, tmp_path):
    database = new_postgres()
    one = PairedHub(spawn, tmp_path / "one", database, "--files", tmp_path / "files").sign_in()
    two = PairedHub(spawn, tmp_path / "two", database).beside(one)
    token = ok(one.admin.post("/join-tokens"))["token"]
    spawn([*GPUYARD, "sim", "--hub", f"{one.url},{two.url}", "--token", token, "--idle"])
    one.await_online(1)

    logs = f"/tasks/{submit(one.admin, command=['train'])['id']}/logs"
    printed = wait_until(lambda: one.admin.get(logs).raise_for_status().text)

    one.process.signal(signal.SIGSTOP)
    (tmp_path / "files").rename(tmp_path / "went with its machine")
    with ThreadPoolExecutor() as threads:
        late = threads.submit(one.admin.post, "/projects", json={"name": "late"}, timeout=120)
        two.once("active").await_online(1)
        one.process.signal(signal.SIGCONT)
        assert isinstance(late.exception(), httpx.TransportError) or late.result().status_code == 503
    one.once("standby")
    assert ok(two.admin.get("/projects"))["items"] == []
    wait_until(lambda: two.admin.get(logs).text.startswith(printed), "the log to be fetched again")
    assert two.log("server.offline") == two.log("hub.stopped") == []
    assert two.roles() == {two.url: "active", one.url: "standby"}

    assert two.process.stop() == 0
    one.once("active").await_online(1)
    ok(one.admin.post("/projects", json={"name": "late"}))
    wait_until(lambda: one.roles() == {one.url: "active", two.url: "gone"})
    assert "Traceback" not in one.process.output() + two.process.output()
