"""The backups that the hub makes by itself or is asked for. A child makes them, so the hub's memory stays as it is."""

import asyncio
import os
import shutil
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.backups import contents
from gpuyard.hub.backups.making import DRAFT
from gpuyard.hub.backups.settings import BackupSettings
from gpuyard.hub.backups.tables import AFTERMATH, BACKUPS, LastBackup, Restore
from gpuyard.hub.errors import Conflict
from gpuyard.hub.health.troubles import Trouble, of_the_hub
from gpuyard.hub.log.act import Target, record_event
from gpuyard.hub.state import Hub
from gpuyard.hub.store.base import now

RETRY = timedelta(hours=1)
LONGEST_SLEEP_S = 60  # the clock can be set meanwhile
_NAME, _NAMES = "gpuyard-%Y%m%d-%H%M%S.zip", "gpuyard-????????-??????.zip"


class Backups:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.folder = hub.address.options.data.absolute() / contents.BACKUPS
        # Kept here too, since a full disk may not take the row.
        self.last = hub.store.read_here(lambda db: db.get(LastBackup, 1))
        self.running = False
        # A restored database knows neither of the backup that held it nor of later ones.
        if (newest_at := _newest_in(self.folder)) and (self.last is None or self.last.at < newest_at):
            self.last = LastBackup(id=1, at=newest_at, problem=None)

    @property
    def last_file(self) -> str | None:
        return self.last.at.strftime(_NAME) if self.last and self.last.problem is None else None

    @property
    def trouble(self) -> Trouble | None:
        if self.last is None or self.last.problem is None:
            return None
        cure = "Mend the cause, and choose Back up now in Settings."
        return of_the_hub("backup")(cause=self.last.problem, cure=cure)

    def next_at(self, settings: BackupSettings) -> datetime | None:
        if settings.every_hours is None:
            return None
        if self.last is None or self.last.at > now():
            return now()
        return self.last.at + (RETRY if self.last.problem else timedelta(hours=settings.every_hours))

    def require_idle(self) -> None:
        if self.running:
            raise Conflict("backup-running", "A backup is being made already.")

    def begin(self) -> None:
        self.running = True
        self._hub.bus.publish([BACKUPS])

    async def serve(self) -> None:
        with self._hub.bus.watching(BACKUPS, BackupSettings.topic()) as changed:
            while True:
                settings = await self._hub.store.read(BackupSettings.read)
                due_at = self.next_at(settings)
                left_s = (due_at - now()).total_seconds() if due_at else LONGEST_SLEEP_S
                if self.running or left_s <= 0:
                    await self._back_up(settings.keep)
                else:
                    await changed.wait(min(left_s, LONGEST_SLEEP_S))

    async def _back_up(self, keep: int) -> None:
        self.begin()
        at = now()
        file = self.folder / at.strftime(_NAME)
        try:
            try:
                problem = await self._make(file)
                if problem is None:
                    lately = select(Restore.restored_at).where(Restore.restored_at > at - AFTERMATH)
                    restored_at = await self._hub.store.read(lambda db: db.scalar(lately))
                    await asyncio.to_thread(self._thin_out, file, keep, restored_at)
            except OSError as error:
                problem = f"The hub cannot use {self.folder} ({error.strerror})."
            self.last = LastBackup(id=1, at=at, problem=problem)
            await self._hub.store.write(partial(_record, self.last, file))
        finally:
            self.running = False
            self._hub.bus.publish([BACKUPS])

    async def _make(self, file: Path) -> str | None:
        """Answers why it failed."""
        options = self._hub.address.options
        self.folder.mkdir(0o700, exist_ok=True)
        await asyncio.to_thread(self._delete_drafts)
        database = self._hub.store.engine.url.render_as_string(hide_password=False)
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "gpuyard", "backup", f"--data={options.data}", str(file)),
            "--overwrite",  # two can come in one second
            env=os.environ | {"GPUYARD_DATABASE": database},  # anyone can read a command line
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            _, said = await child.communicate()
        finally:
            with suppress(ProcessLookupError):
                child.kill()
        if child.returncode == 0:
            return None
        await asyncio.to_thread(self._delete_drafts)
        last_line = said.decode(errors="replace").strip().rpartition("\n")[2]
        return last_line or f"The backup's process ended with status {child.returncode}."

    def _delete_drafts(self) -> None:
        for draft in self.folder.glob(DRAFT.format(_NAMES) + "*"):
            shutil.rmtree(draft, ignore_errors=True)

    def _thin_out(self, newest: Path, keep: int, restored_at: datetime | None) -> None:
        """A restored hub may back up at once, by an old `keep`, while its admin may yet need one of the others."""
        spared_until = restored_at.strftime(_NAME) if restored_at else ""
        others = (file for file in self.folder.glob(_NAMES) if file != newest and file.name > spared_until)
        for file in sorted(others, reverse=True)[keep - 1 :]:
            file.unlink()


def _newest_in(folder: Path) -> datetime | None:
    times = []
    with suppress(OSError):  # the next backup tells of that
        for file in folder.glob(_NAMES):
            with suppress(ValueError):
                times.append(datetime.strptime(file.name, _NAME).replace(tzinfo=UTC))
    return max((at for at in times if at <= now()), default=None)


def _record(last: LastBackup, file: Path, db: Session) -> None:
    db.merge(last)
    record_event(db, "backup.made", Target("backup", None, file.name), last.problem, "failed" if last.problem else "ok")


async def keep_backups(hub: Hub) -> None:
    await hub.service(Backups).serve()
