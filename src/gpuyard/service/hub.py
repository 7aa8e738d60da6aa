"""The hub as a service, under an account of its own."""

import os
import pwd
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

from gpuyard.service import ServiceError
from gpuyard.service.setup import run_once
from gpuyard.service.syntax import command, literal, word
from gpuyard.service.unit import Unit, administer

TEMPLATE = """\
# Written by `gpuyard service install hub`. Put your own settings in a drop-in.
[Unit]
Description=gpuyard hub
After=network-online.target
Wants=network-online.target
RequiresMountsFor={data}
{files_mount}StartLimitIntervalSec=0

[Service]
Type=exec
User={user}
ExecStart={command}
{credentials}SyslogIdentifier=gpuyard-hub
Restart=always
RestartSec=3
LimitNOFILE=65536
UMask=0077

CapabilityBoundingSet={capabilities}
AmbientCapabilities={capabilities}
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=read-only
ReadWritePaths={data}{files}
PrivateTmp={private_tmp}
PrivateDevices=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
RestrictAddressFamilies=AF_INET AF_INET6 AF_NETLINK AF_UNIX
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True, kw_only=True)
class HubService:
    data: Path
    user: str
    host: str
    port: int
    url: str | None
    tls_cert: Path | None
    tls_key: Path | None
    plain_http: bool
    trusted_proxy: tuple[str, ...] = ()
    gateway_ports: tuple[int, int] | None = None
    gateway_url: str | None = None
    gateway_domain: str | None = None
    files: Path | None = None
    database: str | None = None  # the folder remembers it, so its password is not in the unit, which anyone can read

    def install(self, unit: Unit) -> str:
        if self.database and not self.database.startswith("postgres"):
            raise ServiceError("The service's --database must be a postgresql:// URL; SQLite lies in its data folder.")
        base = ["hub", "--data", str(self.data), "--host", self.host, "--port", str(self.port)]
        base += [*(["--url", self.url] if self.url else []), *["--plain-http"] * self.plain_http]
        base += [f"--trusted-proxy={address}" for address in self.trusted_proxy]
        base += ["--files", str(self.files)] * bool(self.files)
        ports = self.gateway_ports and "{}-{}".format(*self.gateway_ports)
        gateway = {"ports": ports, "url": self.gateway_url, "domain": self.gateway_domain}
        base += [f"--gateway-{name}={value}" for name, value in gateway.items() if value]
        # systemd reads these files as root and lends them to the hub, so the key can stay root's alone.
        lent = self._tls_files()
        text = TEMPLATE.format(
            command=command([*base, *(f"--{name}=/run/credentials/{unit.name}/{name}" for name in lent)]),
            credentials="".join(f"LoadCredential={name}:{literal(path)}\n" for name, path in lent.items()),
            capabilities="CAP_NET_BIND_SERVICE" if self.port < 1024 else "",
            data=word(self.data),
            # It starts without them too, and says so.
            files=f" {word(f'-{self.files}')}" if self.files else "",
            files_mount="After=remote-fs.target\n" * bool(self.files),
            private_tmp="no" if any(map(self.data.is_relative_to, ["/tmp", "/var/tmp"])) else "yes",
            user=literal(self.user),
        )
        with unit.paused():
            if unit.use_systemctl:
                self._check_port()
            account = self._account()
            self._make_data_folder(account)
            env = {"HOME": account.pw_dir} | ({"GPUYARD_DATABASE": self.database} if self.database else {})
            # The account cannot read the admin's key yet, and without one the hub would make an authority of its own.
            run_once([*base, "--init-only", *["--plain-http"] * bool(lent)], env=env, user=account)
            return unit.install(text)

    def _tls_files(self) -> dict[str, Path]:
        if self.tls_cert is None and self.tls_key is None:
            return {}
        if self.tls_cert is None or self.tls_key is None or self.plain_http:
            raise ServiceError("--tls-cert and --tls-key go together, and not with --plain-http.")
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.tls_cert, self.tls_key, password="")
        except ssl.SSLError as error:
            raise ServiceError(f"{self.tls_cert} and {self.tls_key} are not a PEM certificate and its key.") from error
        return {"tls-cert": self.tls_cert, "tls-key": self.tls_key}

    def _check_port(self) -> None:
        """systemctl reports success as soon as the program is launched, before it binds."""
        try:
            family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
            socket.create_server((self.host, self.port), family=family).close()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
            raise ServiceError(f"The hub cannot listen on {self.host}, port {self.port}: {cause}.") from error

    def _account(self) -> pwd.struct_passwd:
        try:
            return pwd.getpwnam(self.user)
        except KeyError:
            home = ["--home-dir", str(self.data), "--no-create-home"]
            administer("useradd", "--system", "--user-group", *home, "--shell", "/usr/sbin/nologin", "--", self.user)
            return pwd.getpwnam(self.user)

    def _make_data_folder(self, account: pwd.struct_passwd) -> None:
        self.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.data.stat().st_uid == account.pw_uid:
            return
        # A mistyped --data must not hand /home or /var/lib to the hub.
        if any(self.data.iterdir()):
            raise ServiceError(
                f"{self.data} holds another user's files. If they are a hub's, run `chown -R {self.user}:` on it first."
            )
        os.chown(self.data, account.pw_uid, account.pw_gid)
