"""The client: one attribute for each feature of the hub."""

import os
from typing import Self

from msgspec.structs import replace

from gpuyard.client.alerts import AlertChannels, Alerts
from gpuyard.client.backups import Backups
from gpuyard.client.bookings import Bookings
from gpuyard.client.builds import OwnImages
from gpuyard.client.classes import Classes
from gpuyard.client.code import CodeFolders
from gpuyard.client.connection import Connection
from gpuyard.client.containers import Containers
from gpuyard.client.files import Files
from gpuyard.client.folders import Folders
from gpuyard.client.history import History
from gpuyard.client.homes import Homes
from gpuyard.client.hubs import Hubs
from gpuyard.client.images import Images, Pulls
from gpuyard.client.log import Log
from gpuyard.client.mig import Mig
from gpuyard.client.notices import Notices
from gpuyard.client.overview import Overview
from gpuyard.client.policies import Policies
from gpuyard.client.pools import Pools
from gpuyard.client.ports import Ports
from gpuyard.client.power import Power
from gpuyard.client.projects import Projects
from gpuyard.client.queue import Queue
from gpuyard.client.registries import Registries
from gpuyard.client.schedules import Schedules
from gpuyard.client.servers import Servers
from gpuyard.client.settings import Settings, resolve
from gpuyard.client.sign_in import SignIn
from gpuyard.client.ssh import Ssh
from gpuyard.client.sweeps import Sweeps
from gpuyard.client.tasks import Tasks
from gpuyard.client.templates import Templates
from gpuyard.client.terminals import Terminals
from gpuyard.client.tokens import JoinTokens, Tokens
from gpuyard.client.upkeep import Upkeep
from gpuyard.client.usage import Usage
from gpuyard.client.users import Me, Users

_TIMEOUT_S = 30.0


class Client:
    """A hub, as one user. Threads can share it.

    What is not given comes from GPUYARD_URL, GPUYARD_TOKEN and GPUYARD_CA_FILE, or else from `gpuyard login`.
    `url` can hold a standby's address too, after a comma.
    `plain_http` lets passwords go unencrypted to another machine.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        plain_http: bool = False,
        timeout_s: float = _TIMEOUT_S,
    ) -> None:
        self._connect(resolve(url, token, ca_file, plain_http), timeout_s)

    @classmethod
    def from_settings(cls, settings: Settings, timeout_s: float = _TIMEOUT_S) -> Self:
        """With exactly these settings: nothing comes from the environment or the saved sign-in."""
        client = cls.__new__(cls)
        client._connect(settings, timeout_s)
        return client

    def _connect(self, settings: Settings, timeout_s: float) -> None:
        self._connection = connection = Connection(settings, timeout_s)
        self.servers = Servers(connection)
        self.pools = Pools(connection)
        self.containers = Containers(connection)
        self.terminals = Terminals(connection, self.containers)
        self.ssh = Ssh(connection)
        self.templates = Templates(connection)
        self.classes = Classes(connection, self.templates, self.servers)
        self.ports = Ports(connection, self.containers)
        self.own_images = OwnImages(connection, self.servers, self.containers)
        self.files = Files(connection, self.containers)
        self.code = CodeFolders(connection)
        self.upkeep = Upkeep(connection, self.servers)
        self.mig = Mig(connection, self.servers)
        self.power = Power(connection, self.servers)
        self.users = Users(connection)
        self.homes = Homes(connection, self.servers)
        self.folders = Folders(connection)
        self.projects = Projects(connection)
        self.bookings = Bookings(connection, self.servers, self.projects)
        self.queue = Queue(connection)
        self.images = Images(connection, self.servers)
        self.pulls = Pulls(connection, self.servers)
        self.registries = Registries(connection, self.servers, self.projects)
        self.settings = Policies(connection)
        self.sign_in = SignIn(connection, self.users)
        self.tokens = Tokens(connection)
        self.join_tokens = JoinTokens(connection)
        self.usage = Usage(connection, self.servers, self.projects)
        self.history = History(connection, self.servers)
        self.alerts = Alerts(connection)
        self.alert_channels = AlertChannels(connection)
        self.backups = Backups(connection)
        self.notices = Notices(connection)
        self.tasks = Tasks(connection, self.code)
        self.sweeps = Sweeps(connection, self.tasks)
        self.schedules = Schedules(connection, self.tasks)
        self.log = Log(
            connection,
            self.servers,
            {
                "container": self.containers.get,
                "task": self.tasks.get,
                "sweep": self.sweeps.get,
                "schedule": self.schedules.get,
                "booking": self.bookings.get,
                "server": self.servers.get,
                "pool": self.pools.get,
                "template": self.templates.get,
                "project": self.projects.get,
                "user": self.users.get,
            },
        )

    @property
    def url(self) -> str:
        """Of several, the one that it tries first."""
        return self._connection.settings.url

    def me(self) -> Me:
        return self._connection.get(Me, "/me")

    def overview(self) -> Overview:
        """What is free, what is broken, who holds what, what is idle and who waits."""
        return self._connection.get(Overview, "/overview")

    def hubs(self) -> Hubs:
        """The active hub, its standbys, and the kind of their database."""
        return self._connection.get(Hubs, "/hubs")

    def check(self) -> None:
        """Raises Unreachable unless the hub answers. It needs no token."""
        self._connection.request("GET", f"{self.url}/healthz", anonymous=True)

    def signed_in_as(self, username: str, password: str) -> Self:
        """Another client of the same hub, with a new token."""
        token = self.tokens.create(username, password).token
        return self.from_settings(replace(self._connection.settings, token=token), self._connection.timeout_s)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self.url!r})"
