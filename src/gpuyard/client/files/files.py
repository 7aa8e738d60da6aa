"""The methods of `Client.files`. What they run on is slow to import, so each imports it."""

import os
import stat
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from gpuyard.client.connection import Connection
from gpuyard.client.containers import Container, Containers
from gpuyard.client.errors import HubError
from gpuyard.client.files.records import CopyProgress, File

if TYPE_CHECKING:
    from gpuyard.client.files.remote import Remote

PathLike = str | os.PathLike[str]
_KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}


class Files:
    """With no `container` the place is your home, which needs no GPU. A relative path starts at the home in both."""

    def __init__(self, connection: Connection, containers: Containers) -> None:
        self._connection = connection
        self._containers = containers

    def upload(
        self,
        sources: PathLike | Sequence[PathLike],
        target: PathLike = "",
        *,
        container: Container | str | None = None,
        leave_out: Callable[[str], bool] | None = None,
        on_progress: Callable[[CopyProgress], None] | None = None,
    ) -> CopyProgress:
        """As `cp -R -H -p`. It goes on after a cut, also when it is called again.

        `leave_out` is asked about each path inside a source folder, relative to that folder.
        """
        return self._remote(container).copy(_paths(sources), os.fsencode(target), True, leave_out, on_progress)

    def download(
        self,
        sources: PathLike | Sequence[PathLike],
        target: PathLike = ".",
        *,
        container: Container | str | None = None,
        leave_out: Callable[[str], bool] | None = None,
        on_progress: Callable[[CopyProgress], None] | None = None,
    ) -> CopyProgress:
        """The reverse of `upload`."""
        return self._remote(container).copy(_paths(sources), os.fsencode(target), False, leave_out, on_progress)

    def make_folder(self, path: PathLike, *, container: Container | str | None = None) -> None:
        """With its parents. It may exist."""
        self._remote(container).make_folder(os.fsencode(path))

    def move(self, path: PathLike, target: PathLike, *, container: Container | str | None = None) -> None:
        """Into `target` if that is a folder. It never replaces anything."""
        self._remote(container).move(os.fsencode(path), os.fsencode(target))

    def delete(self, path: PathLike, *, container: Container | str | None = None, recursive: bool = False) -> None:
        self._remote(container).delete(os.fsencode(path), recursive)

    def list(self, path: PathLike = "", *, container: Container | str | None = None) -> list[File]:
        """What a folder holds, by name, or the one file."""
        try:
            entries = self._remote(container).entries(os.fsencode(path))
        except HubError as error:
            if error.code != "no-home-yet" or os.fspath(path) not in ("", "."):
                raise
            return []
        return [
            File(
                name=os.fsdecode(entry.name),
                kind=_KINDS.get(stat.S_IFMT(entry.facts.mode), "other"),
                size_bytes=entry.facts.size_bytes,
                mode=stat.S_IMODE(entry.facts.mode),
                modified_ns=entry.facts.modified_ns,
                link=None if entry.link is None else os.fsdecode(entry.link),
            )
            for entry in sorted(entries, key=lambda entry: entry.name)
        ]

    def _remote(self, container: Container | str | None) -> "Remote":
        from gpuyard.client.files.remote import Remote

        if container is None:
            return Remote(self._connection, "/me/home/files", "home:")
        found = self._containers.to_enter(container)
        return Remote(self._connection, f"/containers/{found.id}/files", f"{found.name}:")


def _paths(paths: PathLike | Sequence[PathLike]) -> list[bytes]:
    return [os.fsencode(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
