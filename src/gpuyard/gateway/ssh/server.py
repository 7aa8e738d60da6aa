"""The SSH port and its host key."""

import socket
from collections import Counter
from contextlib import suppress
from functools import partial
from typing import Any

import asyncssh

from gpuyard.gateway.ssh.connection import Connection, Counts
from gpuyard.gateway.ssh.messages import Listening
from gpuyard.gateway.state import Gateway
from gpuyard.protocol.tunnel import TunnelError
from gpuyard.shared.files import write_whole

LOGIN_TIMEOUT_S = 60
_OPTIONS: dict[str, Any] = {
    "encoding": None,
    "line_editor": False,
    "agent_forwarding": False,
    "gss_host": None,
    "x509_trusted_certs": None,
    "login_timeout": LOGIN_TIMEOUT_S,
    # A Connection counts these itself, with room for a whole class, and says why it refuses.
    "max_startups": None,
    "max_auth_tries": None,
    "max_sessions": None,
    "keepalive_interval": 60,
    "keepalive_count_max": 5,
    # Clients choose ChaCha20 where it is offered, and asyncssh is several times slower with it.
    "encryption_algs": ["aes128-gcm@openssh.com", "aes256-gcm@openssh.com"],
    "compression_algs": ["none"],
    "kex_algs": "mlkem*,curve25519-sha256*,ecdh-sha2-nistp*",
    "pubkey_signature_algs": "ssh-ed25519,ecdsa-sha2-nistp???,rsa-sha2-???,sk-ssh-ed25519@*,sk-ecdsa-sha2-nistp256@*",
}


class SshServer:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._counts = Counts(Counter(), Counter(), set())
        path = gateway.folder / "ssh_host_key"
        if not path.exists():
            write_whole(path, asyncssh.generate_private_key("ssh-ed25519").export_private_key())
        try:
            self._key = asyncssh.read_private_key(path)
        except (OSError, asyncssh.KeyImportError) as error:
            raise TunnelError(
                "bad-host-key", f"The SSH host key {path} cannot be read; restore or delete it."
            ) from error
        self._options = asyncssh.SSHServerConnectionOptions(server_host_keys=[self._key], **_OPTIONS)

    async def listen(self) -> Listening:
        listener = self._gateway.ports.listen("ssh")
        acceptor = await asyncssh.listen(
            sock=listener,
            backlog=1024,
            options=self._options,
            server_factory=partial(Connection, self._gateway, self._counts, self._serve_inside),
        )
        self._gateway.closing.callback(acceptor.close)
        host_key = " ".join(self._key.export_public_key().decode().split()[:2])
        return Listening(listener.getsockname()[1], host_key, self._key.get_fingerprint())

    async def _serve_inside(self, end: socket.socket, login: str, address: str) -> None:
        """The connection that a client makes through a jump."""
        factory = partial(Connection, self._gateway, self._counts, self._serve_inside, login, address)
        with suppress(asyncssh.Error, OSError):
            await asyncssh.run_server(end, options=self._options, server_factory=factory)
