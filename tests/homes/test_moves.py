"""Moves between simulated servers, whose agents and homes are the real ones."""

import asyncio
import contextlib
import re
import threading

import pytest

from gpuyard.agent import folder as agent_folder
from gpuyard.agent.homes import jobs
from gpuyard.agent.homes.homes import Hold
from gpuyard.agent.homes.roots import SHARED_MARKER, LocalRoot
from gpuyard.agent.settings import Settings
from gpuyard.hub.homes.tables import Home, Move
from gpuyard.protocol.homes import HomeOf
from gpuyard.protocol.mounts import HomePlace
from gpuyard.protocol.workloads import Owner
from gpuyard.sim.blueprint import idle_fleet
from gpuyard.sim.server import SimServer
from tests.hub.harness import RunningHub, ok, refused
from tests.lab import eventually, wait_until
from tests.tasks.command import Terminal, drawn


class Simulated:
    """One server with one GPU, which can be switched off and on."""

    def __init__(self, hub, folder, number, **settings):
        self._hub, self._folder = hub, folder
        self._blueprint = idle_fleet(number, 1)[-1]
        self.name = self._blueprint.name
        token = hub.invite()["token"]
        self._settings = Settings(data=folder / "agent", hub=hub.url, token=token, name=self.name, **settings)
        self.homes = folder / "agent" / "homes"
        self.on()

    def on(self):
        async def run():
            task, loop = asyncio.current_task(), asyncio.get_running_loop()
            self._cancel = lambda: loop.call_soon_threadsafe(task.cancel)
            with contextlib.suppress(asyncio.CancelledError):
                await SimServer(self._blueprint, "fleet", self._folder).run(self._settings)

        self._thread = threading.Thread(target=asyncio.run, args=[run()], daemon=True)
        self._thread.start()
        self.id = wait_until(lambda: self._row("online"), "the server to be online")["id"]

    def off(self):
        if self._thread.is_alive():
            self._cancel()
            self._thread.join()

    def _row(self, status):
        return next((row for row in self._hub.servers() if (row["name"], row["status"]) == (self.name, status)), None)


class Lab:
    def __init__(self, stack, folder):
        self.hub = RunningHub(folder / "hub")
        stack.callback(self.hub.close)
        nfs = folder / "nfs"
        nfs.mkdir()
        (nfs / SHARED_MARKER).write_text("lab-nfs\n")
        self.nfs = nfs
        self.one, self.two = (Simulated(self.hub, folder / f"server-{number}", number) for number in (1, 2))
        self.shared = Simulated(self.hub, folder / "server-3", 3, shared_homes=nfs)
        for server in (self.one, self.two, self.shared):
            stack.callback(server.off)

    def member(self, name):
        """With a home on the first server, which holds one file."""
        client = self.hub.user(name)
        container = self.hub.run(client, command=["sleep", "0"], gpus=0, server_id=self.one.id)
        self.hub.await_state(container, "stopped")
        (self.one.homes / name / "thesis").write_text("chapter 1")
        return client

    def move(self, name, server):
        return ok(self.hub.admin.post(f"/homes/{name}/move", json={"server_id": server.id}))

    def settled(self, name):
        def ended():
            moves = self.hub.inside.store.read_here(lambda db: db.query(Move).all())
            return all(move.source_told and move.target_told for move in moves)

        wait_until(ended, "both servers to hear how the move ended")
        return ok(self.hub.admin.get(f"/homes/{name}"))

    def holders(self, name):
        return [server for server in (self.one, self.two) if (server.homes / name).exists()]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Lab(stack, tmp_path_factory.mktemp("moves"))


def test_a_full_server_moves_a_small_home_unasked_and_offers_to_move_a_large_one(lab):
    small, large, hub = lab.member("small"), lab.member("large"), lab.hub
    (lab.one.homes / "large" / "weights").write_bytes(b"1" * 2**21)
    ok(large.post("/homes/large/measure"))
    ok(hub.admin.patch("/settings/homes", json={"small_home_mib": 1}))
    holders = [hub.run(home=False, server_id=server.id) for server in (lab.one, lab.shared)]

    offer = refused(large.post("/containers", json={"image": "busybox"}), 409, "home-server-full")
    assert f"move it to {lab.two.name}" in offer
    assert "Without the home" in offer
    container = hub.run(small)
    assert (container["state"], container["reason_code"]) == ("queued", "home-moving")
    assert hub.await_state(container, "running")["assigned_server_id"] == lab.two.id
    assert lab.settled("small")["move"]["unasked"]
    assert lab.holders("small") == [lab.two]
    assert (lab.two.homes / "small" / "thesis").read_text() == "chapter 1"
    for each in (container, *holders):
        ok(hub.admin.delete(f"/containers/{each['id']}"))


def test_the_command_draws_how_much_of_the_home_is_copied(lab, monkeypatch):
    async def once_it_is_drawn(home, *job):
        await eventually(lambda: job != ("flush",) or bar.search(screen.getvalue()))
        return await run_job(home, *job)

    run_job, screen, bar = jobs.run, Terminal(), re.compile(r"Copying .* [\d.]+/2\.\d MB")
    monkeypatch.setattr(jobs, "run", once_it_is_drawn)
    member = lab.member("drawn")
    (lab.one.homes / "drawn" / "weights").write_bytes(b"1" * 2**21)
    assert bar.search(drawn(f"homes move {lab.two.name}", lab.hub, member, screen))
    assert lab.settled("drawn")["server_id"] == lab.two.id


@pytest.mark.parametrize("cut", ["source", "target", "hub", "cancel"])
def test_a_move_that_is_cut_leaves_exactly_one_good_home(lab, cut, monkeypatch):
    async def once_it_is_cut(home, *job):
        await eventually(lambda: job != ("flush",) or was_cut)
        return await run_job(home, *job)

    name, hub, run_job, was_cut = f"cut-{cut}", lab.hub, jobs.run, False
    monkeypatch.setattr(jobs, "run", once_it_is_cut)  # or a quick move would be over by then
    member = lab.member(name)
    for number in range(1000):
        (lab.one.homes / name / str(number)).touch()
    lab.move(name, lab.two)
    wait_until((lab.two.homes / name).exists, "the copy to begin")
    if cut == "cancel":
        ok(member.post(f"/homes/{name}/move/cancel"))
    elif cut == "hub":
        hub.stop()
        hub.start()
    else:
        server = lab.one if cut == "source" else lab.two
        server.off()
        server.on()
    was_cut = True
    home = lab.settled(name)
    [holder] = lab.holders(name)
    assert (holder.id, home["move"]["state"]) == (home["server_id"], "failed" if holder is lab.one else "succeeded")
    assert len(list((holder.homes / name).iterdir())) == 1001
    hub.await_state(hub.run(member, command=["sleep", "0"], gpus=0, wait=True), "stopped")


def test_a_home_moves_onto_a_shared_disk_whose_missing_mount_refuses_the_start(lab):
    member = lab.member("joiner")
    lab.move("joiner", lab.shared)
    home = lab.settled("joiner")
    assert (home["place"], home["shared_root"], lab.holders("joiner")) == ("shared", "lab-nfs", [])
    assert (lab.nfs / "joiner" / "thesis").read_text() == "chapter 1"

    mounted = lab.nfs.rename(lab.nfs.with_name("unmounted"))
    lab.nfs.mkdir()
    try:
        failed = lab.hub.await_state(lab.hub.run(member, gpus=0), "failed")
        assert failed["reason_code"] == "home-disk-missing"
        assert not list(lab.nfs.iterdir())
    finally:
        lab.nfs.rmdir()
        mounted.rename(lab.nfs)


def test_a_hub_that_has_forgotten_a_home_takes_it_back_when_an_admin_accepts_it(lab):
    member = lab.member("forgotten")
    user_id = ok(member.get("/me"))["user"]["id"]
    lab.hub.write(lambda db: db.delete(db.get(Home, user_id)))
    wait_until(lambda: ok(member.get("/homes/forgotten"))["unrecorded_on"])
    ok(lab.hub.admin.post("/homes/forgotten/accept", json={"server_id": lab.one.id}))
    lab.move("forgotten", lab.two)
    lab.settled("forgotten")
    assert (lab.two.homes / "forgotten" / "thesis").exists()
    wait_until(lambda: "forgotten" in LocalRoot(Settings(data=lab.two.homes.parent)).deeds(), "its new server's deed")


def test_a_move_that_the_hub_has_no_record_of_ends_with_nothing_deleted(lab):
    member = lab.member("restored")
    home = HomeOf(owner=Owner(username="restored", uid=1000, gid=1000), place=HomePlace())
    LocalRoot(Settings(data=lab.two.homes.parent)).make("restored", ())
    (lab.two.homes / "restored" / "part").touch()
    for server in (lab.one, lab.two):
        server.off()
        hold = Hold(move_id="unknown", home=home, arriving=server is lab.two)
        agent_folder.write(server.homes.parent / "moves.json", {"restored": hold})
        server.on()
    wait_until(lambda: list(lab.two.homes.glob(".kept/restored.*/part")), "the copy to be set aside")
    wait_until(lambda: "unknown" not in (lab.one.homes.parent / "moves.json").read_text(), "the home to open")
    lab.hub.await_state(lab.hub.run(member, command=["sleep", "0"], gpus=0, wait=True), "stopped")
    assert (lab.holders("restored"), ok(member.get("/notices"))["items"]) == ([lab.one], [])


def test_a_quota_warns_once_and_deletes_nothing(lab):
    member = lab.member("hoarder")
    user = f"/users/{ok(member.get('/me'))['user']['id']}"
    ok(lab.hub.admin.patch(user, json={"quota_gib": 0.000001}))
    assert all(ok(member.post("/homes/hoarder/measure"))["over_quota"] for _ in range(2))
    assert len([entry for entry in lab.hub.log("user.notice") if entry["target"] == "hoarder"]) == 1
    assert [notice["code"] for notice in ok(member.get("/notices"))["items"]] == ["over-quota"]
    assert (lab.one.homes / "hoarder" / "thesis").exists()
    ok(lab.hub.admin.patch(user, json={"quota_gib": None}))
    assert ok(member.get("/notices"))["items"] == []
