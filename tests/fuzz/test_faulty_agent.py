"""One faulty agent cannot crash the hub, fill it, or speak for another server."""

import json
import random
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from sqlalchemy import func, select

from gpuyard.agent.workloads.record import first_status
from gpuyard.gpu.reading import GpuProcess, XidEvent
from gpuyard.hub.agents.allowance import PER_HOUR
from gpuyard.hub.images import needs
from gpuyard.hub.images.tables import Need
from gpuyard.hub.ledger.tables import Gpu
from gpuyard.hub.log.tables import LogEntry
from gpuyard.hub.usage.book import Book
from gpuyard.hub.usage.meter import MAX_OUTSIDE_ACCOUNTS, Meter
from gpuyard.protocol import link
from gpuyard.protocol.cuda import TOO_OLD, CudaNeed
from gpuyard.protocol.facts import HostLoad, ImageFacts, Problem
from gpuyard.protocol.health import Finding
from gpuyard.protocol.load import Activity, News
from gpuyard.protocol.results import Left
from tests.fuzz.complaints import Complaints
from tests.fuzz.faulty import Scene
from tests.hub.harness import RunningHub, ok, refused
from tests.lab import wait_until
from tests.tasks.story import once, submit


@pytest.fixture(scope="module")
def shared_scene(tmp_path_factory):
    with closing(RunningHub(tmp_path_factory.mktemp("hub"))) as hub, closing(Scene(hub)) as scene:
        yield scene


@pytest.fixture
def scene(shared_scene):
    """Whatever a test does in it, the hub logs no error and the sound server's work stays as it was."""
    shared_scene.faulty.absurd, shared_scene.faulty.is_quiet = None, False
    if not shared_scene.is_linked():
        shared_scene.reconnect()
    with Complaints() as shared_scene.complaints:
        yield shared_scene
        assert shared_scene.complaints.take() == []
    assert shared_scene.of_the_sound_server() == shared_scene.before


def count(hub, table, *where):
    return hub.write(lambda db: db.scalar(select(func.count()).select_from(table).where(*where)))


def report_of(gpus):
    return link.Report(at=datetime.now(UTC), load=HostLoad(), gpus=tuple(gpus))


def report_and_wait(hub, server, gpus):
    """Of reports that wait together, the hub takes only the last."""
    live, report = hub.inside.fleet.get(server.id), report_of(gpus)
    server.send(report)
    wait_until(lambda: live.report.at == report.at or server.refusal, "the report to be taken")


def test_it_cannot_end_or_claim_another_servers_work(scene):
    faulty, news = scene.faulty, News(at=datetime.now(UTC), problem=Problem(code="false", detail="False."))
    theirs = list(scene.sound.statuses.values())
    for change in ({"phase": "removed", "exit_code": 1}, {"attempt_id": "new", "generation": 99}):
        claims = [replace(each, has_log=True, left=Left(output_files=1), **change) for each in theirs]
        faulty.send(link.Statuses(workloads=tuple(claims)))
        assert scene.is_linked()
    idle = (Activity(workload_id=s.workload_id, attempt_id=s.attempt_id, idle_s=10**6, news=(news,)) for s in theirs)
    faulty.send(link.Activities(workloads=tuple(idle)))
    faulty.send(report_of(replace(gpu, health="lost") for gpu in scene.sound.gpus))
    assert scene.is_linked()


def test_it_cannot_answer_a_call_that_was_made_to_another_server(scene):
    def answer_late(_request):
        for call_id in list(scene.hub.inside.fleet.get(scene.sound.id).link._open_calls):
            scene.faulty.say({"type": "reply", "call_id": call_id, "result": {"text": "false", "cursor": None}})
        assert scene.is_linked()
        return {"text": "true", "cursor": None}

    scene.sound.answers["read-log"] = answer_late
    assert scene.member.get(f"/containers/{scene.their_container['id']}/logs").text == "true"


@pytest.mark.parametrize(
    "data",
    [
        '{"type":"report","x":' + "[" * 30_000,
        b'{"type":"checkup","findings":[{"check":"\xff"}]}',
        '{"type":"report","at":"2027-01-01T00:00:00Z","load":{"cpu_percent":NaN},"gpus":[]}',
        '{"type":"report","at":"2027-01-01T00:00:00Z","load":{},"gpus":[{"index":0,"sampled_at":null,"uuid":"%s"}]}'
        % ("x" * 9999),
        json.dumps({"type": "x" * 10**6}),
    ],
    ids=["nesting", "bytes", "nan", "long-uuid", "long-type"],
)
def test_a_message_that_cannot_be_read_ends_its_link_and_the_log_says_why(scene, data):
    before = len(scene.hub.log("server.offline"))
    scene.faulty.say(data)
    entries = wait_until(lambda: len(found := scene.hub.log("server.offline")) > before and found, "the entry")
    assert entries[0]["detail"].startswith("Its agent sent a message that cannot be read")


def test_a_cursor_that_is_no_header_does_not_break_a_log(scene, monkeypatch):
    monkeypatch.setitem(scene.faulty.answers, "read-log", lambda _: {"text": "line", "cursor": "a\n\N{SNAKE}"})
    assert scene.hub.admin.get(f"/containers/{scene.own_container['id']}/logs").text == "line"


def test_a_generation_that_no_order_could_pass_is_not_believed(scene):
    order = scene.faulty.order(scene.own_container)
    scene.faulty.tell(replace(order, generation=2**53), "running")
    assert scene.is_linked()
    ok(scene.hub.admin.post(f"/containers/{order.workload_id}/stop"))
    assert scene.faulty.order(scene.own_container, "stopped").generation == order.generation + 1
    scene.faulty.tell(order, "running")


def test_a_flood_of_xids_does_not_fill_the_log(hub):
    server, at = hub.server(), datetime.now(UTC)
    server.silent = True
    for second in range(3):
        xids = tuple(XidEvent(xid=100 * second + n, at=at + timedelta(seconds=second), meaning="") for n in range(16))
        report_and_wait(hub, server, (replace(server.gpus[0], uuid=f"GPU-{n}", xids=xids) for n in range(25)))
    report_and_wait(hub, server, [])
    assert count(hub, LogEntry, LogEntry.action == "gpu.xid") == 800


def test_after_absurd_messages_every_page_works_and_new_work_runs(scene):
    faults, counts = scene.talk_nonsense(random.Random(1), 60, scene.complaints)
    assert faults == []
    assert counts["taken"] > 30
    scene.hub.running(scene.sound, scene.member, server_id=scene.sound.id)
    scene.before = scene.of_the_sound_server()


def test_ever_new_gpus_and_checks_are_refused_also_on_a_new_link(hub):
    server = hub.server(gpus=link.MAX_GPUS)
    server.silent = True
    for number in range(PER_HOUR["GPUs"] // link.MAX_GPUS):
        server.gpus = [replace(gpu, uuid=f"GPU-{number}-{gpu.index}") for gpu in server.gpus]
        report_and_wait(hub, server, server.gpus)
    assert "256 different GPUs" in wait_until(lambda: server.refusal).detail
    assert (server.refused_for_good, count(hub, Gpu)) == (False, link.MAX_GPUS)
    server.refusal = None
    server.connect()
    assert wait_until(lambda: server.refusal).code == "faulty-agent"

    other = hub.server("other")
    for number in range(2):
        findings = (Finding(check=f"{number}-{each}", code="", verdict="ok", detail="") for each in range(60))
        other.send(link.Checkup(findings=tuple(findings)))
        wait_until(lambda: hub.inside.fleet.get(other.id).checkup.findings, "the first checkup")
    assert "100 different checks" in wait_until(lambda: other.refusal).detail


def test_ever_new_unix_users_do_not_fill_the_usage_book(scene, tmp_path):
    server, meter = scene.hub.inside.fleet.get(scene.faulty.id), Meter(Book(tmp_path))
    scene.faulty.is_quiet, noon = True, datetime.now(UTC).replace(hour=12, minute=0) - timedelta(days=1)
    for step in range(15):
        users = [[GpuProcess(pid=1, user=f"{step}-{gpu}-{n}") for n in range(8)] for gpu in range(6)]
        gpus = (replace(gpu, processes=tuple(each)) for gpu, each in zip(scene.faulty.gpus, users, strict=True))
        scene.faulty.send(report_of(gpus))
        assert scene.is_linked()
        meter.sample([server], noon.replace(second=step))
    meter.save()
    with meter.book.opened() as pages:
        names = {account.linux_user for account in pages.accounts().values()} - {"", "?"}
    assert len(names) == MAX_OUTSIDE_ACCOUNTS


def test_ever_new_images_do_not_fill_the_table_of_needs(scene, monkeypatch):
    monkeypatch.setattr(needs, "MAX_REMEMBERED", 3)
    scene.hub.write(lambda db: db.add_all(Need(name=f"image:{number}", claims={}) for number in range(3)))
    image = {"id": "0", "tags": ["held:latest"], "cuda": {"version": [12, 0]}}
    scene.faulty.say({"type": "inventory", "docker": None, "images": [image]})
    wait_until(lambda: scene.hub.write(lambda db: db.scalars(select(Need.name).limit(2)).all()) == ["held:latest"])


def test_what_one_server_says_of_an_image_binds_only_itself_and_what_two_say_binds_all(hub):
    servers, need = {name: hub.puppet(name, gpus=1) for name in ("a", "b", "c", "d")}, CudaNeed(version=(13, 0))
    for name, server in servers.items():
        server.gpus = [replace(server.gpus[0], driver="550.54.15", cuda="13.0" if name == "d" else "12.4")]
    a, b, c, d = servers.values()
    a.inventory = replace(a.inventory, images=(ImageFacts(id="0", tags=("app:1",), cuda=CudaNeed(version=(99, 0))),))
    for server in (a, b):
        server.connect()
        hub.await_status(server, "online")
    wait_until(lambda: count(hub, Need))
    assert "CUDA 99.0" in refused(hub.ask_for_one(image="app:1", server_id=a.id), 409, "driver-too-old")
    task = submit(hub.admin, image="app:1")
    order = b.order(once(hub, task, "starting")["runs"][0])

    for server in (c, d):
        server.connect()
        hub.await_status(server, "online")
    refusal = replace(first_status(order), phase="failed", problem=Problem(code=TOO_OLD, detail="Old."), cuda_need=need)
    b.send(link.Statuses(workloads=(refusal,)))
    assert once(hub, task, "starting", attempt=2)["runs"][1]["server_name"] == "d"
    assert "CUDA 13.0" in refused(hub.ask_for_one(image="app:1", server_id=c.id), 409, "driver-too-old")
