import json
import re
from pathlib import Path

import yaml

from gpuyard.kube.config import credentials_of
from gpuyard.kube.objects.rights import GRANTS, RIGHTS
from tests.lab import gpuyard, wait_until
from tests.lab.control_plane import path_of

ROOT = Path(__file__).parents[2]


def test_the_shipped_manifest_and_the_manuals_table_are_those_of_the_code():
    assert (ROOT / "deploy/kubernetes/pool.yaml").read_text() == gpuyard("manifest", "pool").stdout
    rows = [
        f"| `{each.resource}` | {'Cluster' if each.everywhere else 'Namespace'} | {each.verbs} | {each.purpose} |\n"
        for each in GRANTS
    ]
    assert "".join(rows) in (ROOT / "docs/reference/pods.md").read_text()


def test_each_right_has_a_test_that_sees_it_used_in_the_audit_log():
    tests = "".join(path.read_text() for path in (ROOT / "tests/pools").glob("test_*.py"))
    calls = re.findall(r'^    [\w.]+\.await_use_of\("(\S+)", "([a-z ]+)"\)$', tests, re.MULTILINE)
    seen = {(resource, verb) for resource, verbs in calls for verb in verbs.split()}
    # From Kubernetes 1.35, a WebSocket's GET needs these too. The audit log has only the GET.
    unseen = {("pods/exec", "create"), ("pods/portforward", "create")}
    assert {(resource, verb) for _, resource, verb, _ in RIGHTS} - seen == unseen


def test_an_admin_applies_the_manifest_and_makes_a_kubeconfig_that_can_do_no_more(cluster):
    plane, namespace = cluster.plane, f"{cluster.namespace}-own"
    plane.kubectl("apply", "-f", "-", stdin=gpuyard("manifest", "pool", "--namespace", namespace).stdout)
    wait_until(lambda: cluster.get("secrets", "gpuyard", namespace).get("data"))
    secret = json.dumps(cluster.get("secrets", "gpuyard", namespace))
    made = gpuyard("manifest", "kubeconfig", plane.url, input=secret).stdout
    credentials = credentials_of(made)
    assert (credentials.server, credentials.ca_pem.strip()) == (plane.url, plane.tls.pem.decode().strip())

    with plane.client(yaml.safe_load(made)["users"][0]["user"]["token"]) as hub:
        wait_until(lambda: hub.get(path_of("jobs", namespace)).is_success and hub.get(path_of("nodes")).is_success)
        beyond = [
            hub.get(path_of("secrets", namespace)),
            hub.get(path_of("pods", cluster.others, "theirs/log")),
            hub.post(path_of("pods", cluster.others), json={}),
            hub.patch(path_of("namespaces", name=namespace), json={}),
            hub.patch(path_of("nodes", name="gpu-01"), json={}),
            hub.delete(path_of("persistentvolumeclaims", namespace, "home")),
        ]
    assert {answer.status_code for answer in beyond} == {403}


def test_a_wrong_namespace_or_secret_is_named():
    wrong = gpuyard("manifest", "pool", "--namespace", "My Lab")
    assert (wrong.returncode, wrong.stdout, "lower-case" in wrong.stderr) == (2, "", True)
    early = gpuyard("manifest", "kubeconfig", "https://k8s.example.org", input='{"kind": "Secret"}')
    assert (early.returncode, early.stdout, "not the account's Secret" in early.stderr) == (1, "", True)
