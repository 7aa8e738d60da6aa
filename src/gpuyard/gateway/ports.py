"""The gateway's ports. Each use keeps its own, since a browser trusts an origin with what it has stored."""

import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from gpuyard.gateway.disk import storing
from gpuyard.gateway.messages import Setup
from gpuyard.protocol.tunnel import TunnelError
from gpuyard.shared.files import write_whole


class Ports:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._range = range(setup.first_port, setup.last_port + 1)
        self._file = Path(setup.folder, "ports.json")
        self._uses = msgspec.json.decode(self._file.read_bytes(), type=dict[int, str]) if self._file.exists() else {}

    def uses(self) -> set[str]:
        """All that have a port."""
        return set(self._uses.values())

    def listen(self, use: str) -> socket.socket:
        """On the port that it had before or, where another program has taken that, on one that nothing has had."""
        own = [port for port in self._range if self._uses.get(port) == use]
        host = self._setup.host
        for port in (*own, *(port for port in self._range if port not in self._uses)):
            with suppress(OSError):
                family = socket.AF_INET6 if ":" in host else socket.AF_INET
                listener = socket.create_server((host, port), family=family, backlog=1024, dualstack_ipv6=host == "::")
                break
        else:
            ports = f"{self._range[0]}-{self._range[-1]}"
            raise TunnelError("no-port", f"The gateway has no free port in {ports}; widen the hub's --gateway-ports.")
        if port not in own:
            with ExitStack() as undo:
                undo.enter_context(listener)
                self.assign(port, use)
                undo.pop_all()
        return listener

    def assign(self, port: int, use: str) -> None:
        with storing():
            write_whole(self._file, msgspec.json.encode(self._uses | {port: use}))
        self._uses[port] = use
