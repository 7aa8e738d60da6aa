"""What an agent is started with."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Settings:
    data: Path  # one folder for each agent
    hub: str | None = None  # one address or several, between commas; with `token`, needed only to join
    token: str | None = field(default=None, repr=False)
    name: str | None = None  # None: the host's name
    plain_http: bool = False
    homes: Path | None = None  # None: in the data folder
    shared_homes: Path | None = None
    allowed_paths: tuple[Path, ...] = ()  # host folders that may be mounted, with all that is in them
