"""Homes: where each is, how large, and moving it."""

from collections.abc import Callable
from datetime import datetime
from urllib.parse import quote

from gpuyard.client.connection import Connection, Record
from gpuyard.client.errors import HubError
from gpuyard.client.servers import Server, Servers
from gpuyard.client.users import Me
from gpuyard.client.waiting import changes

_MEASURE_TIMEOUT_S = 3600


class HomeMove(Record, frozen=True, kw_only=True):
    id: str
    state: str  # waiting, copying, succeeded or failed
    server_name: str
    done_bytes: int = 0
    total_bytes: int | None = None
    reason: str | None = None


class Home(Record, frozen=True, kw_only=True):
    user_id: str
    owner: str
    place: str  # none, server, shared or existing
    server_id: str | None = None
    server_name: str | None = None
    shared_root: str | None = None
    path: str | None = None
    problem: str | None = None
    unrecorded_on: tuple[str, ...] = ()  # if there is no home to use: the servers that report one
    home_bytes: int | None = None
    container_bytes: int | None = None
    measured_at: datetime | None = None
    quota_bytes: int | None = None
    over_quota: bool = False
    stopped_containers: tuple[str, ...] = ()  # they stay on the home's server if it moves
    move: HomeMove | None = None  # the latest


class Homes:
    """`user` is a username or an id. Without it, the home is your own."""

    def __init__(self, connection: Connection, servers: Servers) -> None:
        self._connection = connection
        self._servers = servers

    def get(self, user: str | None = None) -> Home:
        return self._connection.get(Home, self._path(user))

    def measure(self, user: str | None = None) -> Home:
        answer = self._connection.request("POST", f"{self._path(user)}/measure", timeout_s=_MEASURE_TIMEOUT_S)
        return self._connection.parse(Home, answer)

    def move(self, server: Server | str, user: str | None = None) -> Home:
        """Returns once the move has begun."""
        return self._connection.create(Home, f"{self._path(user)}/move", {"server_id": self._servers.id_of(server)})

    def wait_until_moved(self, home: Home, on_progress: Callable[[HomeMove], None] | None = None) -> Home:
        """Raises HubError where the move failed."""
        for seen in changes(home, lambda seen: self.get(seen.user_id)):
            if not (seen.move and seen.move.state in ("waiting", "copying")):
                break
            if on_progress:
                on_progress(seen.move)
        if seen.move and seen.move.state == "failed":
            raise HubError(409, "home-not-moved", f"The home stays where it was. {seen.move.reason}")
        return seen

    def cancel_move(self, user: str | None = None) -> Home:
        return self._connection.parse(Home, self._connection.request("POST", f"{self._path(user)}/move/cancel"))

    def accept(self, server: Server | str, user: str) -> Home:
        """Take the folder that the server reports as the home, in place of any other. No file is deleted."""
        body = {"server_id": self._servers.id_of(server)}
        return self._connection.parse(Home, self._connection.request("POST", f"{self._path(user)}/accept", body))

    def give_up(self, user: str) -> None:
        """Forget a home that cannot be reached, so that a new one is made. No file is deleted."""
        self._connection.request("DELETE", self._path(user))

    def list(self) -> list[Home]:
        """An admin's list holds everyone's."""
        return list(self._connection.pages(Home, "/homes"))

    def _path(self, user: str | None) -> str:
        return f"/homes/{quote(user or self._connection.get(Me, '/me').user.id, safe='')}"
