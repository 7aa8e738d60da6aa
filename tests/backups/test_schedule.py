import asyncio
import threading
from datetime import timedelta

import pytest

from gpuyard.client import Client, HubError
from gpuyard.client.backups import Backups as ClientBackups
from gpuyard.hub.backups import archive
from gpuyard.hub.backups.schedule import Backups
from gpuyard.hub.backups.settings import BackupSettings
from tests.backups.story import back_up, go_back
from tests.hub.harness import ok
from tests.lab import wait_until
from tests.signin.steps import cli


def test_the_hub_backs_itself_up_keeps_so_many_and_alerts_while_that_fails(hub, cleanup):
    client = cleanup.enter_context(Client(hub.url, hub.admin.headers["Authorization"].removeprefix("Bearer ")))
    folder = hub.data / "backups"
    folder.write_text("in the way")
    with pytest.raises(HubError, match="cannot use"):
        client.backups.make()
    assert hub.log("backup.made")[0]["outcome"] == "failed"
    (alert,) = wait_until(client.alerts.open)
    assert (alert.kind, alert.server_name) == ("backup", "the hub")
    failed, backups = client.backups.status(), hub.inside.service(Backups)
    assert backups.next_at(BackupSettings(every_hours=24)) == failed.last_at + timedelta(hours=1)

    folder.unlink()
    folder.mkdir()
    old = [f"gpuyard-2020010{day}-030000.zip" for day in (1, 2, 3)]
    for name in (*old, "by-hand.zip"):
        (folder / name).touch()
    (folder / f".{old[0]}.draft-killed").mkdir()
    backups.last.at -= timedelta(hours=2)
    ok(hub.admin.patch("/settings/backups", json={"every_hours": 24, "keep": 2}))
    status = wait_until(lambda: (now := client.backups.status()).last_problem is None and not now.running and now)
    assert status.next_at == status.last_at + timedelta(hours=24)
    newest = client.backups.list()[-1].name
    assert sorted(path.name for path in folder.iterdir()) == ["by-hand.zip", old[-1], newest]
    with archive.checked(folder / newest) as reader:
        assert "secret.key" in reader.names
    wait_until(lambda: client.alerts.open() == [])
    assert "every_hours: 24" in client.settings.export()


def test_a_restored_hub_knows_its_last_backup_and_deletes_none_from_before_the_restore(hub):
    ok(hub.admin.patch("/settings/backups", json={"keep": 1}))
    (hub.data / "backups").mkdir()
    (other := hub.data / "backups" / "gpuyard-20200101-030000.zip").touch()
    (hub.data / "backups" / "gpuyard-20209999-999999.zip").touch()
    go_back(hub, back_up(hub))
    status = ok(hub.admin.get("/backups/status"))
    assert (status["last_at"], status["last_file"]) == ("2020-01-01T03:00:00Z", other.name)
    ok(hub.admin.post("/backups"))
    (made,) = wait_until(lambda: hub.log("backup.made"), timeout_s=60)
    assert (made["outcome"], other.exists()) == ("ok", True)


def test_a_backup_that_is_asked_for_follows_the_schedules_and_null_ends_the_schedule(hub, monkeypatch):
    made, seen_running, status = [], threading.Event(), ClientBackups.status

    async def make(_self, file):
        await asyncio.to_thread(seen_running.wait, 60)
        made.append(file)

    def look(self):
        found = status(self)
        seen_running.set()
        return found

    monkeypatch.setattr(Backups, "_make", make)
    monkeypatch.setattr(ClientBackups, "status", look)
    cli(hub, "settings set backups.every_hours 24", hub.admin)
    wait_until(lambda: ok(hub.admin.get("/backups/status"))["running"])
    said = cli(hub, "backups now", hub.admin).output
    assert (len(made), said) == (2, f"Backed up to {made[-1]}, on the hub's machine.\n")

    for wrong in ("0", "never"):
        refusal = cli(hub, f"settings set backups.every_hours {wrong}", hub.admin).stderr
        assert "`gpuyard settings set backups.every_hours null`" in refusal
    assert "null" not in cli(hub, "settings set backups.keep 0", hub.admin).stderr
    cli(hub, "settings set backups.every_hours null", hub.admin)
    assert ok(hub.admin.get("/backups/status"))["next_at"] is None
