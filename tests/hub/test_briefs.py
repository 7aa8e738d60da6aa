from tests.hub.harness import ok
from tests.lab import wait_until


def test_briefs_count_as_the_rows_do_and_rows_are_fetched_by_id(hub):
    busy, faulty, gone = (hub.server(name) for name in ("busy", "faulty", "gone"))
    hub.running(busy, server_id=busy.id)
    faulty.set_gpu(0, temperature_c=95)
    gone.close()
    hub.await_status(gone, "offline")
    wait_until(lambda: hub.row(faulty)["troubles"])

    briefs = ok(hub.admin.get("/fleet"))["items"]
    told = [
        [brief[key] for key in ("name", "gpu_count", "free_gpu_count", "has_problem", "missing")] for brief in briefs
    ]
    assert told == [["busy", 2, 1, False, False], ["faulty", 2, 2, True, False], ["gone", 2, 0, False, True]]
    assert briefs[0]["gpu_models"] == [busy.gpus[0].name]

    rows = ok(hub.admin.get("/servers", params={"id": [gone.id, "deleted", busy.id, busy.id]}))["items"]
    assert [row["name"] for row in rows] == ["busy", "gone"]
