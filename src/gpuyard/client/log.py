"""The hub's log of who did what."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO, Literal, TypedDict, Unpack

from gpuyard.client.connection import PAGE_SIZE, Connection, Filter, OnProgress, Record
from gpuyard.client.errors import AmbiguousName, HubError
from gpuyard.client.lookup import may_be_id
from gpuyard.client.servers import Server, Servers
from gpuyard.client.waiting import looks


class LogEntry(Record, frozen=True, kw_only=True):
    id: int
    at: datetime
    action: str
    outcome: str  # ok, refused or failed
    actor: str | None = None
    target: str | None = None
    target_kind: str | None = None
    target_id: str | None = None
    owner: str | None = None  # whose the target is
    server_name: str | None = None  # where its container or task was
    server_id: str | None = None
    detail: str | None = None
    address: str | None = None


class LogFilters(TypedDict, total=False):
    """An entry meets all that are given. A time with no zone is local."""

    since: datetime | None
    until: datetime | None
    user: str | None  # a username: what they did, and what befell their work
    server: Server | str | None
    action: str | None  # such as task.failed, or all of task
    source: str | None  # user or system
    outcome: str | None
    about: str | None  # the id of anything, or the name of an image, a container, a task, a user and the like
    search: str | None


class Log:
    """Admins see everyone's entries, and others their own."""

    def __init__(self, connection: Connection, servers: Servers, finders: Mapping[str, Callable[[str], Any]]) -> None:
        self._connection = connection
        self._servers = servers
        self._finders = finders

    def entries(self, limit: int | None = None, **filters: Unpack[LogFilters]) -> Iterator[LogEntry]:
        """Newest first, fetched as they are read."""
        return self._entries(limit, self._query(filters))

    def follow(self, last: int = 0, **filters: Unpack[LogFilters]) -> Iterator[LogEntry]:
        """Oldest first: the `last` so many, and then each new one as it is written, without end."""
        query = self._query(filters)
        newest = list(self._entries(max(last, 1), query))
        return self._follow(newest[:last], newest[0].id if newest else 0, query)

    def export(
        self,
        file: BinaryIO,
        format: Literal["csv", "jsonl"] = "csv",
        *,
        on_progress: OnProgress | None = None,
        **filters: Unpack[LogFilters],
    ) -> None:
        """Every entry that meets the filters, written as it arrives."""
        self._connection.download("/log/export", {"format": format, **self._query(filters)}, file, on_progress)

    def actions(self) -> list[str]:
        """Those that have been logged, for the filter `action`."""
        return list(self._connection.items("/log/actions"))

    def _about(self, text: str | None) -> str | None:
        """A name that nothing has now is left for the hub, which knows images by theirs."""
        ids = {}
        for noun, get in self._finders.items() if text and not may_be_id(text) else ():
            with suppress(HubError):
                ids[noun] = get(str(text)).id
        if len(ids) > 1:
            choices = ", ".join(f"the {noun} ({id})" for noun, id in ids.items())
            raise AmbiguousName(f'{len(ids)} things are named "{text}"; give the id of one: {choices}.')
        return next(iter(ids.values()), text)

    def _entries(self, limit: int | None, query: dict[str, Filter]) -> Iterator[LogEntry]:
        return islice(self._connection.pages(LogEntry, "/log", limit or PAGE_SIZE, **query), limit)

    def _follow(self, new: list[LogEntry], after: int, query: dict[str, Filter]) -> Iterator[LogEntry]:
        def look(earlier: list[LogEntry]) -> list[LogEntry]:
            nonlocal after
            after = earlier[0].id if earlier else after
            return list(self._entries(None, query | {"after": after}))

        return (entry for entries in looks(new, look) for entry in reversed(entries))

    def _query(self, filters: LogFilters) -> dict[str, Filter]:
        if unknown := filters.keys() - LogFilters.__annotations__.keys():
            raise TypeError(f"The log has no filter {min(unknown)}.")
        since, until = filters.get("since"), filters.get("until")
        return {
            **{name: value for name, value in filters.items() if isinstance(value, str) and name != "server"},
            "since": since.astimezone().isoformat() if since else None,
            "until": until.astimezone().isoformat() if until else None,
            "about": self._about(filters.get("about")),
            "server_id": past_or_present_id(self._servers, filters.get("server")),
        }


def past_or_present_id(servers: Servers, server: Server | str | None) -> str | None:
    """The log and the reports still know a deleted server by its id."""
    return server if server is None or (isinstance(server, str) and may_be_id(server)) else servers.id_of(server)
