"""The folders that hold homes, and the host paths that may be mounted. All of it blocks."""

import os
import re
import secrets
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from gpuyard.agent import folder
from gpuyard.agent.edges import EdgeError
from gpuyard.agent.settings import Settings
from gpuyard.protocol.mounts import FOLDER_NAME, USERNAME
from gpuyard.shared.files import sync

LOCAL_MARKER = ".gpuyard-local"
SHARED_MARKER = ".gpuyard-shared"
SHARED_KEY = ".gpuyard-key"
SHORTEST_KEY = 32
KEEP_MOVED_S = 24 * 3600


class LocalRoot:
    def __init__(self, settings: Settings) -> None:
        self.path = (settings.homes or settings.data / "homes").absolute()
        self._used_file = settings.data / "homes-path.json"
        self._deeds_file = settings.data / "deeds.json"
        self._moved = self.path / ".moved"

    def check(self) -> None:
        """A disk that is not mounted leaves an empty folder, which must not pass for a new root."""
        if (self.path / LOCAL_MARKER).exists():
            return
        if folder.read(self._used_file, str) == str(self.path):
            raise EdgeError("home-disk-missing", f"{self.path} has lost its {LOCAL_MARKER}; mount the disk for homes.")
        if self.path.exists() and any(each.name != "lost+found" for each in self.path.iterdir()):
            raise EdgeError("home-disk-taken", f"{self.path} holds other files; give --homes an empty folder.")

    def prepare(self) -> None:
        self.check()
        if folder.read(self._used_file, str) != str(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            self.path.chmod(0o700)
            (self.path / LOCAL_MARKER).touch()
            sync(self.path)
            folder.write(self._used_file, str(self.path))

    def names(self) -> list[str]:
        with suppress(FileNotFoundError):
            return sorted(each.name for each in self.path.iterdir() if re.fullmatch(USERNAME, each.name))
        return []

    def deeds(self) -> dict[str, str]:
        """Of the homes that are here, by username."""
        kept = folder.read(self._deeds_file, dict[str, str]) or {}
        return {name: kept[name] for name in self.names() if name in kept}

    def keep_deeds(self, deeds: dict[str, str]) -> None:
        folder.write(self._deeds_file, (folder.read(self._deeds_file, dict[str, str]) or {}) | deeds)

    def make(self, name: str, ids: tuple[int, ...]) -> None:
        self.prepare()
        home = self.path / name
        if home.exists():
            return
        draft = self.path / f".new-{name}"
        draft.mkdir(0o700, exist_ok=True)
        if ids:
            os.chown(draft, *ids[:2])
        else:
            draft.chmod(0o777)  # it cannot be given away, and the root keeps the host's other users out
        draft.rename(home)
        sync(self.path)

    def set_aside(self, name: str, *, for_good: bool) -> None:
        self._shelve(name, self.path / ".kept" if for_good else self._moved, time.time_ns())

    def discard(self, name: str) -> None:
        self._shelve(name, self._moved, time.time_ns() - KEEP_MOVED_S * 10**9)
        self.delete_moved()

    def delete_moved(self) -> None:
        for copy in self._moved.glob("*.*"):
            since_ns = copy.suffix[1:]
            if since_ns.isdecimal() and int(since_ns) / 1e9 < time.time() - KEEP_MOVED_S:
                # Not shutil.rmtree, which a user can stop with a thousand nested folders.
                subprocess.run(["rm", "-rf", "--one-file-system", copy], check=False)

    def _shelve(self, name: str, shelf: Path, since_ns: int) -> None:
        self.check()
        if (self.path / name).exists():
            shelf.mkdir(exist_ok=True)
            (self.path / name).rename(shelf / f"{name}.{since_ns}")
            sync(self.path)


def shared_root_name(root: Path) -> str:
    """An admin writes the marker. Were it the agent, it would write one on the bare mount point too."""
    try:
        with (root / SHARED_MARKER).open(errors="replace") as marker:
            name = marker.read(200).strip()
    except OSError as error:
        detail = f"{root / SHARED_MARKER} cannot be read ({error.strerror}); mount the shared disk for homes."
        raise EdgeError("home-disk-missing", detail) from error
    if not re.fullmatch(FOLDER_NAME, name):
        raise EdgeError("home-disk-missing", f"{root / SHARED_MARKER} must hold one word that names the shared disk.")
    return name


def shared_root_key(root: Path) -> str:
    """The first agent on the disk writes it. By a link, since two may try at once, and neither may read half a key."""
    file = root / SHARED_KEY
    try:
        if not file.exists():
            draft = root / f"{SHARED_KEY}-{secrets.token_hex(8)}"
            try:
                with draft.open("x") as new:
                    os.fchmod(new.fileno(), 0o644)  # for root_squash
                    new.write(secrets.token_hex(32))
                    new.flush()
                    os.fsync(new.fileno())
                with suppress(FileExistsError):
                    os.link(draft, file)
            finally:
                draft.unlink(missing_ok=True)
        with file.open(errors="replace") as kept:
            key = kept.read(200).strip()
    except OSError as error:
        detail = f"{file} cannot be made or read ({error.strerror}); {root} needs mode 1777, and hard links."
        raise EdgeError("home-unusable", detail) from error
    if len(key) < SHORTEST_KEY:
        raise EdgeError("home-unusable", f"{file} is too short for a secret; put it back, or delete it for a new one.")
    return key


def allowed_folder(path: str, settings: Settings) -> Path:
    """With no symlink left in it."""
    real = Path(os.path.realpath(path))
    if not any(real.is_relative_to(os.path.realpath(allowed)) for allowed in settings.allowed_paths):
        raise EdgeError("path-not-allowed", f"The server's agent needs --allow-path {real}.")
    for own in map(os.path.realpath, (settings.data, LocalRoot(settings).path)):
        if real.is_relative_to(own) or Path(own).is_relative_to(real):
            raise EdgeError("path-not-allowed", f"{path} overlaps the agent's own {own}, and is never mounted.")
    # Whoever can write there could swap their home for a symlink, and root in a container could read every home.
    if settings.shared_homes and Path(os.path.realpath(settings.shared_homes)).is_relative_to(real):
        raise EdgeError("path-not-allowed", f"{path} holds everyone's homes, and is never mounted.")
    if not real.is_dir():
        raise EdgeError("folder-missing", f"The server has no folder {path}; create or mount it.")
    return real
