"""Each fault that the demo can act out, followed from the API to the Overview, the alerts and the scheduler."""

import re
from collections import Counter

import httpx
from playwright.sync_api import expect

from tests.lab import GPUYARD, free_port, wait_until

# The fault, its server, the kind of its trouble, and a word that its cause must hold.
GPU_FAULTS = [
    ("lost-gpu", "h200-01", "gpu-fault", "lost|bus"),
    ("hang", "h200-01", "gpu-fault", "answer|respon"),
    ("xid-79", "h100-01", "gpu-fault", "Xid 79"),
    ("ecc", "a100-02", "gpu-fault", "ECC|uncorrectable"),
]
SERVER_FAULTS = [
    ("full-disk", "l40s-01", "disk", "full"),
    ("driver-mismatch", "a5000-01", "driver-mismatch", "driver"),
    ("cut-network", "t4-01", "offline", "does not answer"),  # last, since it ends by itself
]


def test_each_fault_shows_with_its_cure_gives_one_alert_and_is_avoided(page, spawn, cleanup, tmp_path):
    port = free_port()
    demo = spawn([*GPUYARD, "up", "--demo", "--port", port, "--data", tmp_path])
    demo.wait_for("#token=", timeout_s=90)
    link, token = re.search(r"http\S+#token=(\S+)", demo.output()).group(0, 1)
    headers = {"Authorization": f"Bearer {token}"}
    api = cleanup.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", headers=headers, timeout=30))

    def get(path):
        return api.get(path).raise_for_status().json()

    def troubles_at(server, uuid):
        return [t for t in get("/overview")["troubles"] if (t["server_name"], t["gpu_uuid"]) == (server, uuid)]

    page.goto(link)
    broken = page.get_by_role("region", name="What is broken").get_by_role("listitem")
    # The demo unplugs one server of its own, once its users have started their work.
    expect(broken).to_contain_text(["v100-01"], timeout=150_000)
    servers = {server["name"]: server for server in get("/servers")["items"]}
    free = {name: [gpu for gpu in s["gpus"] if gpu["availability"] == "free"] for name, s in servers.items()}

    injected, shunned = [], set()
    for fault, name, kind, word in GPU_FAULTS + SERVER_FAULTS:
        hit = [free[name].pop()] if kind == "gpu-fault" else free.pop(name)
        assert hit, f"{name} has no free GPU that new work would have to avoid"
        uuid, place = (hit[0]["uuid"], f"{name} · GPU {hit[0]['ordinal']}") if kind == "gpu-fault" else (None, name)
        api.put(f"/servers/{servers[name]['id']}/drills", json={"fault": fault, "gpu_uuid": uuid}).raise_for_status()
        injected.append((name, kind, uuid))
        shunned |= {gpu["uuid"] for gpu in hit}

        entry = broken.filter(has=page.get_by_role("link", name=place, exact=True))
        expect(entry).to_contain_text(re.compile(word, re.IGNORECASE))
        expect(entry.get_by_role("button", name="Copy")).to_be_in_viewport()
        [trouble] = troubles_at(name, uuid)
        assert trouble["kind"] == kind
        expect(entry).to_contain_text(trouble["cure"])
        expect(entry.locator("code")).to_have_text(trouble["command"])

    placed = set()
    small = {"image": "busybox", "cpus": 0.1, "memory_mib": 64, "home": False}
    while (answer := api.post("/containers", json=small)).is_success:
        placed |= set(answer.json()["gpu_uuids"])
    assert answer.status_code == 409
    assert placed.isdisjoint(shunned)
    assert placed == {gpu["uuid"] for gpus in free.values() for gpu in gpus}  # the neighbours go on

    def alerts():
        return Counter((a["server_name"], a["kind"], a["gpu_uuid"]) for a in get("/alerts")["items"])

    wait_until(lambda: set(injected) <= set(alerts()), "an alert for each fault")
    assert alerts() == Counter([*injected, ("v100-01", "offline", None)])
    expect(page.get_by_role("button", name=re.compile(r"Alerts: \d+ open"))).to_be_visible()
