import pytest

from tests.hub.harness import ok, refused
from tests.lab import wait_until


def known(client, path, figure, **query):
    return {value for value in ok(client.get(path, params=query))[figure] if value is not None}


def test_a_viewer_sees_live_figures_which_end_with_the_link_and_outlast_the_hub(hub):
    server, viewer = hub.server(), hub.user("viewer1", "viewer")
    server.set_gpu(0, power_w=250.0)
    server.set_gpu(1, power_w=100.0)
    paths = {"/history": 350, f"/servers/{server.id}/history": 350}
    paths[f"/servers/{server.id}/gpus/{server.gpus[1].uuid}/history"] = 100
    for path, watts in paths.items():
        wait_until(lambda path=path, watts=watts: watts in known(viewer, path, "power_w", range="5m"))
    assert known(viewer, "/history", "temperature_c", range="5m") == set()

    server.close()
    wait_until(lambda: ok(viewer.get("/history", params={"range": "5m"}))["power_w"][-1] is None)
    hub.stop()
    hub.start()
    assert known(hub.sign_in("admin"), list(paths)[-1], "power_w", range="1y") == {100}


def test_a_wrong_subject_or_time_is_named(hub):
    server = hub.server()
    refused(hub.admin.get("/servers/nothing/history"), 404, "no-such-server")
    refused(hub.admin.get(f"/servers/{server.id}/gpus/GPU-other/history"), 404, "no-such-gpu")
    assert "'30d'" in refused(hub.admin.get("/history", params={"range": "2w"}), 422, "invalid")
    for until in ("0001-01-01T00:00:00+14:00", "2026-01-05T09:00:00", "yesterday"):
        assert "until" in refused(hub.admin.get("/history", params={"until": until}), 422, "invalid")
    assert ok(hub.admin.get("/history", params={"until": "9999-12-31T23:59:59-14:00"}))["step_s"] == 60


@pytest.mark.on_sqlite
def test_the_hub_serves_with_a_damaged_history_file(hub):
    hub.stop()
    (hub.data / "history.db").write_bytes(b"not a database" * 100)
    hub.start()
    admin = hub.sign_in("admin")
    assert "history.db: it is damaged" in refused(admin.get("/history"), 409, "history-unavailable")
    assert ok(admin.get("/history", params={"range": "5m"}))["step_s"] == 3
