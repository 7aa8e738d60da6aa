"""The flags that `gpuyard hub` and `gpuyard up` share."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import click
from platformdirs import user_data_path

from gpuyard.hub.options import Options

Command = TypeVar("Command", bound=Callable[..., None])
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _web_address(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    try:
        parts = urlsplit(text or "")
        if text is None or (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
            return text
    except ValueError:
        pass
    raise click.BadParameter("it must look like https://gpu.example.org.")


def _port_range(_context: click.Context, _option: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,5})-([0-9]{1,5})", text.strip())
    if not (match and 0 < int(match[1]) <= int(match[2]) <= 65535):
        raise click.BadParameter("it must be the first and the last port, such as 18470-19469.")
    return int(match[1]), int(match[2])


def _domain(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    domain = text.strip().lower().removeprefix("*.").removesuffix(".")
    if len(domain) > 200 or not re.fullmatch(r"([a-z0-9][a-z0-9-]{0,62}\.)*[a-z][a-z0-9-]{0,62}", domain):
        raise click.BadParameter("it must be a DNS name with no scheme or port, such as pages.gpu.example.org.")
    return domain


_FLAGS = [
    click.option(
        "--data", type=click.Path(path_type=Path), metavar="DIR", help="[default: ~/.local/share/gpuyard/hub]"
    ),
    click.option("--host", default=Options.host, show_default=True, help="0.0.0.0 lets other machines in, over TLS."),
    click.option("--port", default=Options.port, type=click.IntRange(0, 65535), metavar="PORT", help="[default: 8470]"),
    click.option("--url", callback=_web_address, metavar="URL", help="The address that others use, if not this one."),
    click.option("--tls-cert", type=_FILE, help="Your own certificate chain, instead of the hub's own CA."),
    click.option("--tls-key", type=_FILE, help="Its key."),
    click.option("--plain-http", is_flag=True, help="No TLS, even off loopback: for use behind a proxy."),
    click.option("--trusted-proxy", multiple=True, metavar="ADDRESS", help="Believe its X-Forwarded-For header."),
]
_GATEWAY_FLAGS = [
    click.option(
        "--gateway-ports",
        default="{}-{}".format(*Options.gateway_ports),
        show_default=True,
        callback=_port_range,
        metavar="FIRST-LAST",
        help="For terminals, SSH and each owner's notebooks.",
    ),
    click.option("--gateway-url", callback=_web_address, metavar="URL", help="The gateway's address, behind a proxy."),
    click.option(
        "--gateway-domain", callback=_domain, metavar="NAME", help="Give each owner's pages a subdomain of it."
    ),
]


def gateway_flags(command: Command) -> Command:
    for flag in reversed(_GATEWAY_FLAGS):
        command = flag(command)
    return command


def hub_flags(command: Command) -> Command:
    command = gateway_flags(command)
    for flag in reversed(_FLAGS):
        command = flag(command)
    return command


def hub_options(data: Path | None, **flags: Any) -> Options:
    options = Options(
        data=(data or user_data_path("gpuyard") / "hub").absolute(),
        admin_password=os.environ.get("GPUYARD_ADMIN_PASSWORD"),
        **flags,
    )
    if options.tls_key and not options.tls_cert:
        raise click.UsageError("--tls-key needs --tls-cert.")
    if options.tls_cert and options.plain_http:
        raise click.UsageError("Give --tls-cert or --plain-http, not both.")
    return options
