"""What the hub and its gateway ask each other about pages."""

from msgspec import Struct

ENTER_PATH = "/enter"


def base_path(workload_id: str, port: int) -> str:
    return f"/c/{workload_id}/{port}/"


class OpenPage(Struct, frozen=True, kw_only=True):
    """A ticket's purpose."""

    token_id: str | None
    owner_id: str  # whose origin it is on; a class's notebook counts as an owner of its own
    workload_id: str
    port: int
    keep_prefix: bool
    path: str  # where to begin, below the base path


class ListenFor(Struct, frozen=True):
    """The hub asks. The answer is this owner's port."""

    owner_id: str
    borrows: bool = False  # a class's notebook, whose port can go to another once it is long unopened


class Locate(Struct, frozen=True):
    """The gateway asks. The answer is the id of the server on which it runs now; a refusal says why it does not."""

    workload_id: str


class Layout(Struct, frozen=True, kw_only=True):
    domain: str | None  # owners have subdomains of it, and otherwise ports
    scheme: str  # of the pages, as the browser sees them
    hub_url: str | None  # None: the host of the page, at `hub_port`
    hub_port: int


class AskLayout(Struct, frozen=True):
    """The gateway asks. The answer is a Layout."""
