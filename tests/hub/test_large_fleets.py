"""What the short cuts for large fleets must not change. bench/scale.py measures what they save."""

import asyncio
import gc
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from unittest.mock import AsyncMock, Mock

import msgspec
import pytest

from gpuyard.gpu.reading import GpuFault, GpuProcess
from gpuyard.hub.agents import listener
from gpuyard.hub.api import wire
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.hub.servers.schemas import Server
from gpuyard.hub.store.base import now
from gpuyard.protocol.facts import HostLoad, ImageFacts, Problem
from gpuyard.protocol.link import Report, Statuses
from tests.hub.harness import ok
from tests.hub.puppet import Puppet
from tests.lab import wait_until

FAULT = GpuFault(code="xid-79", cause="It fell off the bus.", cure="Reboot the server.")


def test_a_listed_row_is_exactly_what_its_schema_would_give(hub):
    server = hub.server(gpus=3)
    hub.running(server, gpus=1)
    ok(hub.admin.put(f"/servers/{server.id}/maintenance", json={"state": "cordoned", "note": "fans"}))
    server.set_gpu(2, health="faulty", fault=FAULT, warnings=(FAULT,), throttles=("thermal",))
    row = wait_until(lambda: (row := hub.servers()[0])["troubles"] and row, "the fault to show")
    assert row == Server.model_validate(row).model_dump(mode="json")
    assert row["gpus"][2]["fault"]["command"] is None
    assert row["maintenance"]["note"] == "fans"


def test_outside_work_shows_though_only_figures_changed(hub):
    server = hub.server(gpus=1)
    for fields, availability in (
        ({"memory_used_mib": 9000}, "outside"),
        ({"memory_used_mib": 0}, "free"),
        ({"processes": (GpuProcess(pid=7, type="C"),)}, "outside"),
    ):
        server.set_gpu(0, **fields)
        wait_until(lambda wanted=availability: hub.servers()[0]["gpus"][0]["availability"] == wanted, availability)


def test_a_restarted_hub_stores_what_changed_while_it_was_down(hub):
    server = hub.server(gpus=3)
    same, troubled = hub.run(gpus=1), hub.run(gpus=1)
    for container in (same, troubled):
        server.tell(server.order(container), "running", started_at=datetime.now(UTC))
        hub.await_state(container, "running")
    hub.stop()
    server.close()
    problem = Problem(code="stuck", detail="It does not answer.")
    server.statuses[troubled["id"]] = msgspec.structs.replace(server.statuses[troubled["id"]], problem=problem)
    server.gpus.pop()
    server.host = msgspec.structs.replace(server.host, kernel="6.8.0")
    hub.start()
    server.connect()
    hub.await_status(server, "online")
    assert hub.row(server)["host"]["kernel"] == "6.8.0"
    assert [gpu["health"] for gpu in hub.row(server)["gpus"]] == ["ok", "ok", "lost"]
    assert hub.await_state(same, "running")["reason"] is None
    assert hub.await_state(troubled, "running")["reason"] == problem.detail


def test_a_server_is_still_read_while_the_writer_is_busy(hub):
    server = hub.server()
    container = hub.run(gpus=1)
    order, began, may_end = server.order(container), threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as aside:
        aside.submit(hub.write, lambda _: (began.set(), may_end.wait()))
        began.wait()
        try:
            server.tell(order, "running")
            for percent in range(101):
                server.set_gpu(0, gpu_percent=percent)
            assert server.socket.ping().wait(30), "an agent hangs up on a hub that answers no ping"
        finally:
            may_end.set()
    hub.await_state(container, "running")
    wait_until(lambda: hub.row(server)["gpus"][0]["gpu_percent"] == 100, "the last report")


def test_heat_comes_and_goes_though_only_figures_changed(hub):
    server = hub.server(gpus=1)
    for degrees, causes in ((89, []), (90, ["The GPU is at 90 °C."]), (95, ["The GPU is at 95 °C."]), (60, [])):
        server.set_gpu(0, temperature_c=degrees, gpu_percent=degrees)
        wait_until(lambda wanted=degrees: hub.row(server)["gpus"][0]["gpu_percent"] == wanted, "the report")
        assert [trouble["cause"] for trouble in hub.row(server)["troubles"]] == causes
        assert ok(hub.admin.get("/fleet"))["items"][0]["has_problem"] == bool(causes)


@pytest.mark.parametrize("has_tls", [False, True])
def test_gathered_messages_arrive_whole_and_in_order(hub, cleanup, tmp_path, monkeypatch, caplog, has_tls):
    monkeypatch.setattr(wire, "GATHER_S_PER_INLET", 1)  # one server then waits as each of thousands does
    gc.collect()  # or asyncio may tell of an earlier test's tasks during this one
    caplog.clear()
    issued = OwnAuthority(tmp_path / "tls", ["127.0.0.1"])
    hub.stop()
    hub.start(**{"tls_cert": issued.certificate_file, "tls_key": issued.key_file} if has_tls else {})
    hub.admin, server = hub.sign_in("admin"), Puppet(hub.url, "gpu-01", gpus=8)
    if has_tls:
        server.tls = ssl.create_default_context(cafile=issued.ca_file)
        # One of its threads reads while another writes, and with 1.3's late tickets that can lose what is written.
        server.tls.maximum_version = ssl.TLSVersion.TLSv1_2
    ok(server.join(hub.invite()["token"]))
    cleanup.callback(server.close)
    server.connect()
    hub.await_status(server, "online")
    server.silent = True
    images = tuple(ImageFacts(id=f"sha256:{n:064}", tags=(f"lab/train:{n}",)) for n in range(900))
    for percent in range(101):
        server.set_gpu(0, gpu_percent=percent)
        if percent == 50:
            server.set_inventory(images=images)
    wait_until(lambda: hub.row(server)["gpus"][0]["gpu_percent"] == 100, "the last report")
    server.close()
    wait_until(lambda: hub.inside.fleet.get(server.id).link is None, "its end")
    assert hub.row(server)["gpus"][0]["gpu_percent"] == 100
    assert hub.inside.fleet.get(server.id).inventory.images == images
    hub.stop()  # while the admin's client is connected, and idle
    hub.start()
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


@pytest.mark.parametrize("speaks", [True, False])
async def test_after_a_stall_an_agent_is_silent_only_if_nothing_of_its_own_was_waiting(monkeypatch, speaks):
    monkeypatch.setattr(listener, "SILENCE_LIMIT_S", -1)
    monkeypatch.setattr(listener, "LAST_LOOK_S", 0)  # as when a round of the loop is longer
    intake = Mock(take=AsyncMock(side_effect=EOFError))
    ear = listener.Listener(Mock(), Mock(), intake)
    taking = asyncio.create_task(ear.take())
    for _ in range(4):  # the rounds from a socket to the listener
        await asyncio.sleep(0)
    if speaks:
        ear._put(Statuses(workloads=()))
    with pytest.raises(EOFError if speaks else TimeoutError):
        await taking


async def test_a_report_with_news_is_read_and_charged_once():
    intake = Mock(take_figures=Mock(return_value=False), allowance=Mock(is_spent=Mock(return_value=False)))
    ear, report = listener.Listener(Mock(), Mock(), intake), Report(at=now(), load=HostLoad(), gpus=())
    assert ear._take_at_once(msgspec.json.encode(report))
    assert (ear._waiting, intake.allowance.pay.call_count) == ([report], 1)
