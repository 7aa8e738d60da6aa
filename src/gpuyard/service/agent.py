"""The agent as a service."""

import os
import re
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

from gpuyard.service.setup import run_once
from gpuyard.service.syntax import command, environment_file, literal, word
from gpuyard.service.unit import Unit

PROXIES = ("http_proxy", "https_proxy", "no_proxy")
CARRIED = {"DOCKER_HOST", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH", "SSL_CERT_FILE", *PROXIES, *map(str.upper, PROXIES)}

TEMPLATE = """\
# Written by `gpuyard service install agent`. Put your own settings in a drop-in.
[Unit]
Description=gpuyard agent
# Ordered after Docker but not bound to it: without Docker the agent stays up and says what is missing.
After=network-online.target remote-fs.target docker.service
Wants=network-online.target
RequiresMountsFor={data}
StartLimitIntervalSec=0

[Service]
# Root, with no sandbox: the agent reads every process in /proc and sets the firewall.
# Containers are Docker's children, so stopping this unit leaves them running.
Type=exec
ExecStart={command}
EnvironmentFile=-{environment_path}
SyslogIdentifier=gpuyard-agent
Restart=always
RestartSec=3
# Status 3: the hub has refused this server for good.
RestartPreventExitStatus=3
TimeoutStopSec=15
OOMScoreAdjust=-500

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True, kw_only=True)
class AgentService:
    data: Path
    hub: str | None
    token: str | None = field(repr=False)
    name: str | None
    plain_http: bool
    allow_network: tuple[IPv4Network, ...]
    allow_power: bool | None  # None: as installed before
    task_address: IPv4Address | None = None
    storage: dict[str, str] = field(default_factory=dict)  # the flags for homes and paths, as variables

    def install(self, unit: Unit) -> str:
        base = ["agent", "--data", str(self.data), *["--plain-http"] * self.plain_http]
        allowed_before = bool(re.search(r"^ExecStart=.* --allow-power$", unit.saved_text(), re.MULTILINE))
        allow_power = allowed_before if self.allow_power is None else self.allow_power
        text = TEMPLATE.format(
            command=command([*base, *["--allow-power"] * allow_power]),
            data=word(self.data),
            environment_path=literal(unit.environment_path),
        )
        join = [f"--{option}={value}" for option, value in {"hub": self.hub, "name": self.name}.items() if value]
        carried = {name: os.environ[name] for name in CARRIED & set(os.environ)} | self.storage
        if self.allow_network:
            # systemd reads the environment at each start, but a changed command line only after a reload.
            carried["GPUYARD_ALLOW_NETWORK"] = " ".join(map(str, self.allow_network))
        if self.task_address:
            carried["GPUYARD_TASK_ADDRESS"] = str(self.task_address)
        with unit.paused():
            environment = environment_file(unit.saved_environment(), carried)
            run_once([*base, "--join-only", *join], env={"GPUYARD_JOIN_TOKEN": self.token} if self.token else {})
            return unit.install(text, environment)
