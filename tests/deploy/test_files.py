"""The Dockerfile, the Compose file and the manifests. What they would run is run from this checkout."""

import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml

from tests.lab import GPUYARD, conda, need_programs, postgres
from tests.lab.database import with_tables
from tests.lab.hub import PASSWORD

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
MANIFEST = ROOT / "deploy/kubernetes/hub.yaml"
OBJECTS = {each["kind"]: each for each in yaml.safe_load_all(MANIFEST.read_text())}
TEMPLATE = OBJECTS["StatefulSet"]["spec"]["template"]
SECRET = re.search(r"<<'EOF'\n(.*?)EOF", (ROOT / "docs/how-to/deploying.md").read_text(), re.S)[1]


def instruction(name):
    return json.loads(re.search(rf"^{name} .*?(\[.*\])$", DOCKERFILE, re.M)[1])


@pytest.fixture
def start(spawn, make_namespace, cleanup, tmp_path):
    """start(args, env) runs the image's entry point with a network of its own, and its folders below tmp_path."""

    def start(args, env, name="hub", database_port=None):
        network = make_namespace()
        if database_port:
            network.reach(database_port)
        assert instruction("ENTRYPOINT") == ["gpuyard"]
        args = [
            each.replace("=/var/lib/gpuyard", f"={tmp_path}/{name}").replace("=/srv", f"={tmp_path}") for each in args
        ]
        process = spawn(network.wrap([*GPUYARD, *args]), env=env)
        api = cleanup.enter_context(httpx.Client(base_url="https://127.0.0.1:8470", verify=False, timeout=30))

        def call(method, path, **options):
            return network.call(lambda: api.request(method, path, **options))

        def is_healthy():
            _, *words = (each.replace("/opt/gpuyard", f"{ROOT}/deploy") for each in instruction("HEALTHCHECK"))
            return subprocess.run(network.wrap([sys.executable, *words]), capture_output=True).returncode == 0

        return SimpleNamespace(process=process, call=call, is_healthy=is_healthy)

    return start


def invitation_of(hub):
    hub.process.wait_for("is running at", 90)
    token = hub.call("POST", "/api/v1/tokens", json={"username": "admin", "password": PASSWORD}).json()["token"]
    return hub.call("POST", "/api/v1/join-tokens", json={}, headers={"Authorization": f"Bearer {token}"}).json()


@pytest.mark.parametrize("more", [[], ["--plain-http"]])
def test_the_images_command_starts_a_hub_and_its_health_check_follows_it(start, tmp_path, more):
    with_tables(tmp_path / "hub/hub")
    hub = start([*instruction("CMD"), *more], {})
    hub.process.wait_for("is running at", 90)
    assert hub.is_healthy()
    hub.process.kill()
    assert not hub.is_healthy()


def test_the_build_is_given_all_that_it_copies_and_ends_as_no_root():
    given = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    copied = {name for line in re.findall(r"^COPY (\w.*) \S+$", DOCKERFILE, re.M) for name in line.split()}
    assert {"requirements-extras.txt", "deploy/healthcheck.py"} < copied < given
    assert [name for name in given if not (ROOT / name).exists()] == []
    assert re.findall(r"^USER (\d+)", DOCKERFILE, re.M) == [str(TEMPLATE["spec"]["securityContext"]["runAsUser"])]


def compose_config(**variables):
    need_programs("micromamba")
    program = conda.installed("compose", "docker-compose") / "docker-compose"
    argv = [program, "--env-file=/dev/null", "--file", ROOT / "deploy/compose.yaml", "config", "--format=json"]
    return subprocess.run(argv, env=variables, capture_output=True, text=True)


def test_compose_has_no_default_password():
    done = compose_config(HUB_NAME="gpu.example.org")
    assert (done.returncode, "DATABASE_PASSWORD" in done.stderr) == (1, True)


def test_composes_hub_starts_on_postgresql_and_every_port_that_it_hands_out_is_published(start):
    server = postgres.shared()
    given = {"DATABASE_PASSWORD": postgres.DATABASE_PASSWORD, "GPUYARD_ADMIN_PASSWORD": PASSWORD}
    services = json.loads(compose_config(HUB_NAME="gpu.example.org", LAST_GATEWAY_PORT="18472", **given).stdout)
    hub, database = services["services"]["hub"], services["services"]["database"]
    assert (database["environment"]["POSTGRES_PASSWORD"], "ports" in database) == (given["DATABASE_PASSWORD"], False)
    assert "--gateway-ports=18470-18472" in hub["command"]
    assert [(int(p["published"]), p["target"]) for p in hub["ports"]] == [(n, n) for n in (8470, 18470, 18471, 18472)]

    env = hub["environment"]
    env["GPUYARD_DATABASE"] = env["GPUYARD_DATABASE"].replace("database/gpuyard", server.database().partition("@")[2])
    assert invitation_of(start(hub["command"], env, database_port=server.port))["hub_url"] == (
        "https://gpu.example.org:8470"
    )
    assert server.ask("SELECT username FROM users", env["GPUYARD_DATABASE"].rpartition("/")[2]) == [("admin",)]


def test_the_api_server_takes_the_manifests_and_admits_their_pod_as_restricted(control_plane):
    kubectl, namespace = control_plane.kubectl, OBJECTS["Namespace"]["metadata"]
    assert namespace["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
    for kind in ("Namespace", "Secret"):  # a dry run makes no namespace for the rest to be in
        kubectl("apply", "-f", "-", stdin=json.dumps(OBJECTS[kind]))
    kubectl("-n", namespace["name"], "patch", "secret", "hub", "--patch-file=/dev/stdin", stdin=SECRET)
    said = kubectl("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", MANIFEST)
    assert said.count("(server dry run)") == len(OBJECTS)
    assert "secret/hub unchanged" in said

    volumes = [*TEMPLATE["spec"]["volumes"], {"name": "data", "persistentVolumeClaim": {"claimName": "data-hub-0"}}]
    control_plane.create({"kind": "ServiceAccount", "metadata": {"name": "lab"}}, namespace["name"])
    spec = TEMPLATE["spec"] | {"volumes": volumes, "serviceAccountName": "lab"}
    pod = control_plane.create(
        {"kind": "Pod", "metadata": {"name": "hub-0"}, "spec": spec}, "gpuyard-hub", dryRun="All"
    )
    assert pod["status"]["phase"] == "Pending"


def test_of_the_manifests_two_pods_one_is_ready_and_both_are_alive(start):
    server, (container,) = postgres.shared(), TEMPLATE["spec"]["containers"]
    values = {"database": server.database(), "admin-password": PASSWORD}
    assert values.keys() == yaml.safe_load(SECRET)["stringData"].keys()
    env = {each["name"]: values[each["valueFrom"]["secretKeyRef"]["key"]] for each in container["env"]}
    ports = {each["name"]: each["containerPort"] for each in container["ports"]}
    assert ports == {each["name"]: each["port"] for each in OBJECTS["Service"]["spec"]["ports"]}
    assert container["livenessProbe"]["tcpSocket"]["port"] == "hub"
    probe = container["readinessProbe"]["httpGet"]
    url = f"{probe['scheme'].lower()}://127.0.0.1:{ports[probe['port']]}{probe['path']}"

    active = start(container["args"], env, "hub-0", server.port)
    assert invitation_of(active)["hub_url"] == "https://gpu.example.org:8470"
    standby = start(container["args"], env, "hub-1", server.port)
    standby.process.wait_until(standby.is_healthy, "the standby to answer", 90)
    assert [each.call("GET", url).status_code for each in (active, standby)] == [200, 503]
