import click.testing

from gpuyard.cli.main import main
from tests.hub.harness import ok, refused
from tests.lab import wait_until


def cli(hub, *words):
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": hub.admin.headers["Authorization"].removeprefix("Bearer ")}
    return click.testing.CliRunner().invoke(main, words, env=env).output


def test_only_a_member_sees_a_project_and_runs_work_in_it(hub):
    server, inside, outside = hub.server(), hub.user("member1"), hub.user("member2")
    assert cli(hub, "projects", "add", "vision", "Member1") == "Added vision, with 1 member.\n"
    assert "already a project" in cli(hub, "projects", "add", "Vision")
    assert "no user named nobody" in cli(hub, "projects", "change", "vision", "--add", "nobody")
    [project] = ok(inside.get("/projects"))["items"]
    assert ok(outside.get("/projects"))["items"] == []
    refused(outside.post("/containers", json={"image": "busybox", "project_id": project["id"]}), 422, "no-such-project")

    container = hub.running(server, inside, project_id=project["id"])
    assert container["project_name"] == "vision"
    assert "still has work" in cli(hub, "projects", "delete", "vision", "--yes")
    cli(hub, "projects", "change", "vision", "--remove", "member1")
    server.tell(server.order(container), "exited")
    hub.await_state(container, "stopped")
    assert ok(inside.post(f"/containers/{container['id']}/start"))["project_id"] is None
    assert cli(hub, "projects", "delete", "vision", "--yes") == "vision is deleted.\n"
    assert hub.log("project.manage")[0]["target"] == "vision"


def test_a_setting_is_checked_logged_and_sent_to_the_servers_with_the_bmcs(hub):
    server = hub.server()
    assert "must be an IPv4 address or a network" in cli(hub, "settings", "set", "network.reachable", "10.0.0.1/8")
    assert "no setting" in cli(hub, "settings", "set", "network.reach", "1")
    cli(hub, "settings", "set", "network.reachable", "10.20.0.0/16", " 192.168.5.9")
    assert hub.log("settings.change")[0]["detail"] == "reachable: ['10.20.0.0/16', '192.168.5.9/32']"
    bmc = {"protocol": "redfish", "host": "127.0.0.1", "port": 9, "username": "admin", "password": "secret"}
    ok(hub.admin.put(f"/servers/{server.id}/bmc", json=bmc))
    wait_until(lambda: server.network_rules.closed == ("127.0.0.1",))
    assert server.network_rules.reachable == ("10.20.0.0/16", "192.168.5.9/32")


def test_a_line_that_only_this_machine_can_use_names_the_flag_that_is_the_cause(hub):
    assert "restart it with --host 0.0.0.0." in cli(hub, "servers", "add")
    hub.stop()
    hub.start(url=hub.url)
    assert f"at {hub.url}; restart it with a --url that" in cli(hub, "servers", "add")
