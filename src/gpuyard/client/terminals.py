"""Programs in running containers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpuyard.client.connection import Connection
from gpuyard.client.containers import Container, Containers
from gpuyard.client.errors import WaitTimedOut

if TYPE_CHECKING:
    from gpuyard.client.attachment import Attachment


@dataclass(frozen=True)
class Finished:
    exit_code: int
    stdout: bytes
    stderr: bytes


class Terminals:
    """A program runs as the container's user, in the home, with the container's variables."""

    def __init__(self, connection: Connection, containers: Containers) -> None:
        self._connection = connection
        self._containers = containers

    def run(
        self, container: Container | str, command: Sequence[str], *, input: bytes = b"", timeout_s: float | None = None
    ) -> Finished:
        """Waits for its end, and holds its output in memory. After `timeout_s` it is hung up."""
        from gpuyard.client.tunnels import run_to_end

        try:
            return Finished(*run_to_end(self.attach(container, command).collect(input, timeout_s)))
        except TimeoutError as error:
            raise WaitTimedOut(f"{command[0]} had not ended after {timeout_s:g} s, and was hung up.") from error

    def attach(
        self,
        container: Container | str,
        command: Sequence[str] | None = None,
        *,
        size: tuple[int, int] | None = None,
        term: str | None = None,
    ) -> "Attachment":
        """For streaming, with asyncio; enter it within a minute. With `size`, rows and columns, it has a terminal."""
        from gpuyard.client.attachment import Attachment

        if isinstance(command, str):
            raise TypeError('command is a list, such as ["python", "train.py"]')
        terminal = size and {"rows": size[0], "columns": size[1], **({"term": term} if term else {})}
        found = self._containers.to_enter(container)
        body = {"command": list(command or ()), "terminal": terminal}
        return Attachment(self._connection.settings, self._connection.ticket(f"/containers/{found.id}/exec", body))
