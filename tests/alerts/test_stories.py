"""The watcher and the courier on a real database and a real webhook, with a clock that the test turns."""

import asyncio
from datetime import timedelta
from typing import get_args

import pytest
from sqlalchemy import select

from gpuyard.gpu.errors import DriverMismatch
from gpuyard.gpu.reading import GpuFault, GpuReading
from gpuyard.hub.address import Address
from gpuyard.hub.alerts.courier import BURST, Courier
from gpuyard.hub.alerts.tables import Alert, Channel, Delivery
from gpuyard.hub.alerts.watcher import LOOK_INTERVAL_S, Watcher
from gpuyard.hub.health.troubles import Kind
from gpuyard.hub.log.tables import LogEntry
from gpuyard.hub.options import Options
from gpuyard.hub.power.status import PowerStatus
from gpuyard.hub.servers.tables import Server
from gpuyard.hub.state import open_hub
from gpuyard.hub.store.base import now
from gpuyard.protocol.facts import HostLoad, Problem
from gpuyard.protocol.link import Report
from tests.lab.database import with_tables

LOST = {"health": "lost", "fault": GpuFault(code="lost", cause="It fell off the bus.", cure="Reboot.")}
HUNG = {"health": "unresponsive", "fault": GpuFault(code="unresponsive", cause="It hangs.", cure="Reset it.")}


class Story:
    def __init__(self, hub):
        self.hub, self.at = hub, now()
        self.restart()

    def restart(self):
        self.watcher, self.courier = Watcher(self.hub, self.at), Courier(self.hub)
        for server in self.hub.fleet.servers():
            server.online, server.heard_at, server.report = False, None, None

    async def channel(self, url, name="hook", kinds=None):
        row = Channel(
            name=name, service="JSON", sealed_url=self.hub.vault.seal(url), kinds=kinds or list(get_args(Kind))
        )
        await self.hub.store.write(lambda db: db.add(row))

    async def server(self, name="gpu-01"):
        def add(db):
            db.add(row := Server(name=name, credential_digest=name, last_online_at=self.at))
            db.flush()
            return row.id

        server = self.hub.fleet.get(await self.hub.store.write(add))
        self.report(server)
        return server

    def report(self, server, problem=None, **fields):
        gpu = GpuReading(index=0, uuid=f"GPU-{server.name}", sampled_at=self.at, **fields)
        report = Report(at=now(), load=HostLoad(), gpus=(gpu,), gpu_problem=problem)
        server.take_report(report, server.room_with(report))
        server.online, server.heard_at = True, self.at

    async def wait(self, seconds, step_s=LOOK_INTERVAL_S):
        for _ in range(seconds // step_s):
            self.at += timedelta(seconds=step_s)
            await self.watcher.look(self.at)
            await self.courier.make_round(self.at)
            await asyncio.gather(*self.courier.under_way.values())

    def rows(self, query):
        return self.hub.store.read_here(lambda db: db.scalars(query).all())

    def open(self):
        return [(alert.kind, alert.cause) for alert in self.rows(select(Alert).where(Alert.ended_at.is_(None)))]


@pytest.fixture
async def story(tmp_path, webhook):
    with open_hub(Address(Options(data=with_tables(tmp_path)), 8470)) as hub:
        story = Story(hub)
        await story.channel(webhook.url)
        yield story


async def test_a_fault_that_changes_is_one_alert_with_one_beginning_and_one_end(story, webhook):
    server = await story.server()
    story.report(server, **HUNG)
    await story.wait(2)
    assert story.open() == [("gpu-fault", "It hangs.")]
    await story.wait(20)
    story.report(server, **LOST)
    await story.wait(2)
    assert story.open() == [("gpu-fault", "It fell off the bus.")]
    story.report(server)
    await story.wait(2)
    assert story.open() == []
    await story.wait(60)
    assert webhook.titles == ["GPU fault: gpu-01, GPU 1", "Ended: GPU fault: gpu-01, GPU 1"]
    assert [entry.action for entry in story.rows(select(LogEntry))] == ["alert.begin", "alert.end"]
    assert story.rows(select(Delivery)) == []


@pytest.mark.parametrize(("half_period_s", "most_messages"), [(8, 2), (40, 4), (240, 6)])
async def test_a_flapping_server_falls_silent_and_its_last_message_is_true(
    story, webhook, half_period_s, most_messages
):
    server = await story.server()
    for _ in range(5):
        server.online = False
        await story.wait(half_period_s, 4)
        assert [kind for kind, _ in story.open()] == ["offline"]
        story.report(server)
        await story.wait(half_period_s, 4)
        assert story.open() == []
    await story.wait(2400, 120)
    assert 2 <= len(webhook.titles) <= most_messages
    assert webhook.titles == ["Server offline: gpu-01", "Ended: Server offline: gpu-01"] * (len(webhook.titles) // 2)


async def test_a_lost_rack_is_one_digest_which_does_not_bury_a_fault(story, webhook):
    rack, other = [await story.server(f"rack-{number:02}") for number in range(40)], await story.server("zulu")
    for start in range(0, 40, 10):
        for server in rack[start : start + 10]:
            server.online = False
        await story.wait(2)
    story.report(other, **LOST)
    await story.wait(60)
    for server in rack:
        story.report(server)
    await story.wait(60)
    assert webhook.titles == ["41 alerts began", "40 alerts ended"]
    lines = webhook.messages[0]["message"].splitlines()
    assert lines[1] == "- GPU fault: zulu, GPU 1. It fell off the bus."
    assert "and 31 more" in lines


async def test_a_rack_that_fails_a_server_at_a_time_slows_the_messages_and_loses_no_news(story, webhook):
    for server in [await story.server(f"rack-{number:02}") for number in range(30)]:
        server.online = False
        await story.wait(20, 5)
    await story.wait(600, 60)
    assert len(webhook.titles) <= BURST + 3
    assert [delivery.beginning_told for delivery in story.rows(select(Delivery))] == [True] * 30


async def test_a_restart_of_the_hub_or_an_agent_sends_nothing(story, webhook):
    faulty, well, gone = [await story.server(name) for name in ("faulty", "well", "gone")]
    story.report(faulty, **LOST)
    gone.online = False
    await story.wait(20)
    before = story.open()
    story.restart()
    await story.wait(20)
    assert story.open() == before
    story.report(faulty, **LOST)
    story.report(well)
    await story.wait(60)
    well.online = False
    await story.wait(4)
    story.report(well)
    await story.wait(60)
    assert (story.open(), webhook.titles) == (before, ["2 alerts began"])


async def test_a_server_that_does_not_return_after_a_restart_is_reported(story, webhook):
    await story.server()
    story.restart()
    await story.wait(60)
    assert webhook.titles == ["Server offline: gpu-01"]


async def test_a_fault_has_not_ended_while_its_server_or_driver_cannot_be_read(story, webhook):
    server = await story.server()
    story.report(server, **LOST)
    await story.wait(60)
    story.report(server, Problem(code=DriverMismatch.code, detail="The driver and its library differ."))
    await story.wait(60)
    server.online = False
    await story.wait(60)
    assert [kind for kind, _ in story.open()] == ["gpu-fault", "driver-mismatch", "offline"]
    assert not any("Ended" in title for title in webhook.titles)


@pytest.mark.parametrize(("state", "still_open"), [("on", ["offline"]), ("off", [])])
async def test_a_crashed_servers_alert_outlasts_a_reset_but_not_a_power_off(story, webhook, state, still_open):
    server = await story.server()
    server.online = False
    await story.wait(60)
    server.power = PowerStatus(state=state, down_on_purpose=True)
    await story.wait(60)
    assert [kind for kind, _ in story.open()] == still_open
    story.report(server)
    await story.wait(60)
    assert webhook.titles == ["Server offline: gpu-01", "Ended: Server offline: gpu-01"]


async def test_the_alerts_of_a_deleted_server_end_and_say_why(story, webhook):
    server = await story.server()
    story.report(server, temperature_c=95)
    await story.wait(2)
    server.online = False
    await story.wait(60)
    await story.hub.store.write(lambda db: setattr(db.get(Server, server.id), "deleted_at", story.at))
    await story.wait(60)
    assert (story.open(), webhook.titles[-1]) == ([], "2 alerts ended")
    assert webhook.messages[-1]["message"].count("The server was deleted.") == 2


async def test_a_message_is_tried_until_it_arrives_even_across_a_restart(story, webhook):
    server, webhook.status = await story.server(), 503
    story.report(server, **LOST)
    await story.wait(120)
    assert webhook.tries == 4
    assert "503" in story.rows(select(Channel))[0].last_error
    assert len(story.rows(select(LogEntry).where(LogEntry.action == "alert.send"))) == 1
    story.restart()
    story.report(server, **LOST)
    webhook.status = 200
    await story.wait(60)
    assert webhook.titles == ["GPU fault: gpu-01, GPU 1"]
    assert story.rows(select(Channel))[0].last_error is None


async def test_a_channel_gets_only_its_kinds_and_no_end_without_a_beginning(story, mailbox):
    server = await story.server()
    story.report(server, temperature_c=95)
    await story.wait(20)
    await story.channel(mailbox.url, "mail", kinds=["heat", "offline"])
    story.report(server, **LOST)
    await story.wait(60)
    server.online = False
    await story.wait(60)
    assert [mail["Subject"] for mail in mailbox.mails] == ["gpuyard: Server offline: gpu-01"]


async def test_old_alerts_are_forgotten_unless_they_are_open(story):
    first, second = await story.server("first"), await story.server("second")
    first.online = second.online = False
    await story.wait(20)
    story.report(first)
    await story.wait(20)
    await story.wait(91 * 86_400, 91 * 86_400)
    assert [alert.server_name for alert in story.rows(select(Alert))] == ["second"]
