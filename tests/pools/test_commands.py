"""`gpuyard pools`, and `--pool`, with the client beneath them."""

import json

from tests.tasks.command import gpuyard


def test_a_cluster_is_added_changed_used_by_name_and_removed(site, tmp_path):
    hub, file = site.hub, tmp_path / "kubeconfig"
    hub.server("gpu-01")
    site.kubelet.add_node("n1", gpus=4)
    add = f"pools add campus --kubeconfig {file} -n {site.cluster.namespace}"
    file.write_text(site.cluster.kubeconfig, encoding="utf-16", newline="\r\n")
    assert "no-such" in gpuyard(hub, f"{add} -n no-such", status=1).stderr
    gpuyard(hub, f"{add} --priority-class low --toleration example.org/team --schedule-limit 2m")
    gpuyard(hub, "pools change Campus --name k8s --priority-class '' --home-gib 5")
    site.pool = json.loads(gpuyard(hub, "pools show k8s --json").stdout)
    wanted = {"priority_class": None, "tolerations": ["example.org/team"], "schedule_limit_s": 120, "home_gib": 5}
    assert wanted.items() <= site.pool["settings"].items()
    site.await_slots("n1", *["free"] * 4)
    assert "5 GiB, ReadWriteOnce" in gpuyard(hub, "pools show k8s").stdout
    assert [line.split()[:5] for line in gpuyard(hub, "pools").stdout.splitlines()[1:]] == [
        ["Agents", "agents", "online", "1", "2/2"],
        ["k8s", "kubernetes", "online", "1", "4/4"],
    ]
    servers = gpuyard(hub, "servers")
    assert sorted(line.split()[:2] for line in servers.stdout.splitlines()[1:]) == [["gpu-01", "Agents"], ["n1", "k8s"]]
    assert "No watcher reports from n1" in servers.stderr

    task = tmp_path / "task.yaml"
    task.write_text("image: busybox\npool: nowhere\nname: job\n")
    assert f"{task}, line 2: No pool has the name" in gpuyard(hub, f"submit -f {task}", status=1).stderr
    submitted = json.loads(gpuyard(hub, f"submit -f {task} --pool k8s --json").stdout)
    site.until(submitted, "running", server_name="n1")
    assert ["Pool", "k8s"] in map(str.split, gpuyard(hub, "tasks show job").stdout.splitlines())
    assert "box is running on n1" in gpuyard(hub, "run busybox --name box --pool k8s").stdout
    assert "--yes" in gpuyard(hub, "containers stop box", status=1).stderr  # it would lose its files

    assert "k8s" in gpuyard(hub, "pools delete k8s --yes", status=1).stderr
    gpuyard(hub, "containers delete box --yes")
    gpuyard(hub, "tasks cancel job")
    site.await_nothing_left()
    gpuyard(hub, "pools delete k8s --yes")
    assert "POOL" not in gpuyard(hub, "servers").stdout
