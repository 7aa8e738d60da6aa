import json
import re
import subprocess
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gpuyard.protocol.health import Disk
from gpuyard.protocol.link import Checkup
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.metrics.promtool import unpacked_promtool

ROOT = Path(__file__).parents[2]
DASHBOARD = json.loads((ROOT / "deploy/grafana/gpuyard.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
NAME = 'rack "1" \\ 机房'

pytestmark = pytest.mark.usefixtures("quick_alerts")


@pytest.fixture(scope="module")
def promtool():
    program = unpacked_promtool()

    def check(*args, text=None):
        done = subprocess.run([program, "check", *args], input=text, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return check


@pytest.fixture
def server(hub):
    """Its first GPU knows every figure, and its second hardly any."""
    server = hub.server(model='A "model"\nof two lines')
    ok(hub.admin.patch(f"/servers/{server.id}", json={"name": NAME}))
    server.send(Checkup(findings=(), disks=(Disk(path="/", used_bytes=30, free_bytes=70),)))
    figures = {"gpu_percent": 57, "memory_used_mib": 1, "temperature_c": 95, "power_w": 250.5, "power_limit_w": 400}
    server.set_gpu(0, throttles=("thermal",), **figures)
    wait_until(lambda: values(hub, "alerts", kind="heat") == [1])
    return server


def scrape(hub, client=None):
    return (client or hub.admin).get(f"{hub.url}/metrics").raise_for_status().text


def values(hub, name, **labels):
    samples = [sample for family in text_string_to_metric_families(scrape(hub)) for sample in family.samples]
    return [s.value for s in samples if s.name == f"gpuyard_{name}" and labels.items() <= s.labels.items()]


def test_promtool_finds_nothing_wrong_with_what_a_viewer_scrapes(hub, server, promtool):
    promtool("metrics", text=scrape(hub, hub.user("viewer1", "viewer")))
    assert hub.client().get(f"{hub.url}/metrics").status_code == 401


def test_figures_are_in_base_units_and_those_not_known_are_absent(hub, server):
    assert values(hub, "gpu_utilization_ratio", server=NAME) == [0.57]
    assert values(hub, "gpu_memory_used_bytes") == [2**20, 0]
    assert values(hub, "gpu_power_watts", gpu="1", uuid=server.gpus[0].uuid) == [250.5]
    assert values(hub, "server_cpu_ratio") == [0.125]
    hub.run()
    assert values(hub, "containers", state="starting") == values(hub, "gpus", availability="allocated") == [1]

    server.close()
    hub.await_status(server, "offline")
    assert values(hub, "server_online") == values(hub, "gpus", availability="free") == [0]
    assert values(hub, "gpu_info") == [1, 1]
    assert values(hub, "containers", state="unknown") == [1]
    for name in ("gpu_power_watts", "gpu_healthy", "server_cpu_ratio", "server_disk_free_bytes"):
        assert values(hub, name) == []


def test_each_query_of_the_dashboard_parses(promtool, tmp_path):
    rules = [{"record": f"query:{number}", "expr": query} for number, query in enumerate(QUERIES)]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("rules", tmp_path / "rules.json")


def test_the_dashboard_names_only_metrics_that_exist_and_the_manual_names_them_all(hub, server):
    served = {sample.name for family in text_string_to_metric_families(scrape(hub)) for sample in family.samples}
    assert set(re.findall(r"gpuyard_\w+", json.dumps(DASHBOARD))) <= served
    assert all("gpuyard_" in query for query in QUERIES)
    assert set(re.findall(r"gpuyard_\w+", (ROOT / "docs/how-to/history.md").read_text())) == served
