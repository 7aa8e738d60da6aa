"""The one way to a home on this server."""

import asyncio
import os
import re
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from gpuyard.agent import folder
from gpuyard.agent.edges import EdgeError
from gpuyard.agent.homes import jobs
from gpuyard.agent.homes.jobs import OpenFolder
from gpuyard.agent.homes.pins import Pins
from gpuyard.agent.homes.roots import LocalRoot, allowed_folder, shared_root_key, shared_root_name
from gpuyard.agent.settings import Settings
from gpuyard.protocol.homes import HomeOf
from gpuyard.protocol.mounts import USERNAME, Storage, disk_id, disk_name
from gpuyard.protocol.workloads import Owner
from gpuyard.shared.race import wait_at_most

T = TypeVar("T")
SURVEY_INTERVAL_S = 30
_TIDY_INTERVAL_S = 3600
_PATIENCE_S = 10


class Hold(Struct, frozen=True, kw_only=True):
    """A move that this server has a part in, and whose outcome it has not heard."""

    move_id: str
    home: HomeOf
    arriving: bool


def require_ordinary(owner: Owner) -> None:
    """Before the name becomes part of any path."""
    if not re.fullmatch(USERNAME, owner.username) or 0 in (owner.uid, owner.gid, *owner.groups):
        raise EdgeError("invalid-spec", "A home needs a plain username, and an ordinary user and groups.")


class Homes:
    """Making one blocks."""

    def __init__(self, settings: Settings, simulated: bool) -> None:
        self.settings = settings
        self.local = LocalRoot(settings)
        self._simulated, self._pins = simulated, Pins(settings.data)
        with suppress(OSError):
            self._pins.release_all()  # after a crash
        self._as_users = os.geteuid() == 0 and not simulated
        self.storage = Storage(can_move=self._as_users or simulated)
        self.known = asyncio.Event()
        self._holds_file = settings.data / "moves.json"
        self.holds = folder.read(self._holds_file, dict[str, Hold]) or {}  # by username
        self.users: Counter[str] = Counter()
        self.on_change: Callable[[], None] = lambda: None
        self._changing = asyncio.Lock()
        self._paths: tuple[str, ...] = ()
        self._woken = asyncio.Event()
        # A dead network mount never answers, and must not take the threads that write the journal.
        self._network_threads = ThreadPoolExecutor(2, "mounts")

    @asynccontextmanager
    async def use(self, home: HomeOf, class_folder: str | None = None) -> AsyncIterator[OpenFolder]:
        """No move begins meanwhile. Raises EdgeError where the home is missing or is being moved."""
        name = home.owner.username
        if name in self.holds:
            raise EdgeError("home-moving", "The home is being moved to another server; try again once it is there.")
        self.users[name] += 1
        try:
            async with (
                self.opened(home) as whole,
                nullcontext(whole) if class_folder is None else jobs.within(whole, class_folder) as opened,
            ):
                yield opened
        finally:
            self.users[name] -= 1

    async def pin(self, workload_id: str, home: HomeOf, class_folder: str) -> Path:
        """A path to that folder for Docker, until `unpin`."""
        if self._simulated:
            return await self.path_of(home) / class_folder
        if not self._as_users:
            raise EdgeError("not-root", "The server's agent must run as root to start a class's notebook.")
        async with self.use(home, class_folder) as opened:
            return await self.blocking(
                lambda: self._pins.pin(workload_id, opened.descriptor), is_local=home.place.is_local
            )

    async def unpin(self, workload_id: str) -> None:
        await self.blocking(lambda: self._pins.release(workload_id))

    @asynccontextmanager
    async def opened(self, home: HomeOf) -> AsyncIterator[OpenFolder]:
        """Without the guard of `use`."""
        owner, place = home.owner, home.place
        require_ordinary(owner)
        if place.is_new and place.path is None:
            await self._make(home)
        async with self._open(await self.path_of(home), owner, is_local=place.is_local) as opened:
            await self.blocking(lambda: self._check_owner(opened, home), is_local=place.is_local)
            yield opened

    async def path_of(self, home: HomeOf) -> Path:
        if (path := home.place.path) is not None:
            return await self.allowed(path)
        if home.place.root is None:
            await self.blocking(self.local.check)
            return self.local.path / home.owner.username
        name, key = await self._shared_root()
        if name is None or disk_id(name, key) != home.place.root or self.settings.shared_homes is None:
            detail = f"This server does not have the shared disk {disk_name(home.place.root)}."
            raise EdgeError("home-disk-missing", detail)
        return self.settings.shared_homes.absolute() / home.owner.username

    async def allowed(self, path: str) -> Path:
        return await self.blocking(lambda: allowed_folder(path, self.settings), is_local=False)

    async def in_root(self, home: HomeOf, job: str) -> None:
        """Run a job on the home's own entry in the shared root."""
        root = await self.blocking((await self.path_of(home)).parent.resolve, is_local=False)
        async with self._open(root, home.owner, is_local=False) as opened:
            await jobs.run(opened, job, home.owner.username)

    async def hold(self, username: str, hold: Hold | None) -> None:
        async with self._changing:
            others = {name: each for name, each in self.holds.items() if name != username}
            holds = others | ({username: hold} if hold else {})
            await self.blocking(lambda: folder.write(self._holds_file, holds))
            self.holds = holds
        self._woken.set()

    async def keep_deeds(self, deeds: dict[str, str]) -> None:
        async with self._changing:
            await self.blocking(lambda: self.local.keep_deeds(deeds))

    async def blocking(self, work: Callable[[], T], *, is_local: bool = True) -> T:
        try:
            async with asyncio.timeout(None if is_local else _PATIENCE_S):
                threads = None if is_local else self._network_threads
                return await asyncio.get_running_loop().run_in_executor(threads, work)
        except TimeoutError as error:
            raise EdgeError("disk-hangs", "A shared disk does not answer on the server; tell an admin.") from error
        except OSError as error:
            raise EdgeError("home-unusable", f"The agent cannot use {error.filename}: {error.strerror}.") from error
        except folder.FolderError as error:
            raise EdgeError("home-unusable", str(error)) from error

    def watch(self, paths: Iterable[str]) -> None:
        if (paths := tuple(paths)) != self._paths:
            self._paths = paths
            self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            try:
                await self._survey()
            finally:
                self.known.set()
            mounted = self._paths or self.settings.homes or self.settings.shared_homes
            await wait_at_most(self._woken, SURVEY_INTERVAL_S if mounted else _TIDY_INTERVAL_S)

    async def tidy(self) -> None:
        while True:
            await asyncio.sleep(_TIDY_INTERVAL_S)
            await self.blocking(self.local.delete_moved)

    async def _survey(self) -> None:
        names, root, key, problem = [], None, "", None
        try:
            root, key = await self._shared_root()
            await self.blocking(self.local.check)
            names = await self.blocking(self.local.names)
        except EdgeError as error:
            problem = None if root else str(error)
        objections = await self._objections()
        self.storage = Storage(
            local_homes=tuple(name for name in names if name not in self.holds),
            moves={name: hold.move_id for name, hold in self.holds.items()},
            shared_root=root,
            shared_key=key,
            problem=problem,
            can_move=self.storage.can_move,
            allowed_paths=tuple(map(os.path.abspath, self.settings.allowed_paths)),
            paths=objections,
        )
        self.on_change()

    async def _objections(self) -> dict[str, str | None]:
        """One at a time: a start would wait behind thousands of existing homes, and take that for a disk that hangs."""
        found: dict[str, str | None] = {}
        for path in (paths := self._paths):
            try:
                await self.allowed(path)
                found[path] = None
            except EdgeError as error:
                found[path] = str(error)
                if error.problem.code == "disk-hangs":
                    return dict.fromkeys(paths, str(error)) | found
        return found

    async def _shared_root(self) -> tuple[str | None, str]:
        """Its name and its key."""
        if (root := self.settings.shared_homes) is None:
            return None, ""
        return await self.blocking(lambda: (shared_root_name(root), shared_root_key(root)), is_local=False)

    def _ids(self, owner: Owner) -> tuple[int, ...]:
        return (owner.uid, owner.gid, *owner.groups) if self._as_users else ()

    async def _make(self, home: HomeOf) -> None:
        if home.place.is_local:
            async with self._changing:
                await self.blocking(lambda: self.local.make(home.owner.username, self._ids(home.owner)))
            self._woken.set()
        elif not self.storage.can_move:
            raise EdgeError("not-root", "The server's agent must run as root to make a home on a shared disk.")
        else:
            try:
                await self.in_root(home, "make")
            except EdgeError as error:
                if error.problem.code != "home-unusable":
                    raise
                detail = f"Each user makes their own home, so {self.settings.shared_homes} needs mode 1777. {error}"
                raise EdgeError("home-unusable", detail) from error

    @asynccontextmanager
    async def _open(self, path: Path, owner: Owner, *, is_local: bool) -> AsyncIterator[OpenFolder]:
        def open_it() -> int:
            try:
                return os.open(path, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW)
            except (FileNotFoundError, NotADirectoryError) as error:
                detail = f"The home is missing from {path} on its server. An admin can put it back, or give it up."
                raise EdgeError("home-missing", detail) from error

        try:
            descriptor = await self.blocking(open_it, is_local=is_local)
        except EdgeError:
            self._woken.set()  # so that the hub learns what is missing
            raise
        try:
            yield OpenFolder(path, descriptor, self._ids(owner))
        finally:
            os.close(descriptor)

    def _check_owner(self, opened: OpenFolder, home: HomeOf) -> None:
        facts, owner = os.fstat(opened.descriptor), home.owner
        if facts.st_uid == owner.uid or not self._as_users:
            return
        if home.place.is_local and not (home.place.is_new and any(opened.path.iterdir())):
            # An agent that was not root made it, or root in a container took it.
            os.chown(opened.path, owner.uid, owner.gid, follow_symlinks=False)
        else:
            detail = f"{opened.path} belongs to UID {facts.st_uid}, and {owner.username} has UID {owner.uid}."
            raise EdgeError("home-not-owned", f"{detail} An admin must change one of them.")
