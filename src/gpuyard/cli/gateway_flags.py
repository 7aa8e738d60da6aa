"""The flags for the hub's gateway. `gpuyard service` takes them too, also in a server's copy, which has no hub."""

import re
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

import click

from gpuyard.shared.ports import GATEWAY_PORTS

Command = TypeVar("Command", bound=Callable[..., None])


def web_address(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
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


_GATEWAY_FLAGS = [
    click.option(
        "--gateway-ports",
        default="{}-{}".format(*GATEWAY_PORTS),
        show_default=True,
        callback=_port_range,
        metavar="FIRST-LAST",
        help="For terminals, SSH and each owner's notebooks.",
    ),
    click.option("--gateway-url", callback=web_address, metavar="URL", help="The gateway's address, behind a proxy."),
    click.option(
        "--gateway-domain", callback=_domain, metavar="NAME", help="Give each owner's pages a subdomain of it."
    ),
]


def gateway_flags(command: Command) -> Command:
    for flag in reversed(_GATEWAY_FLAGS):
        command = flag(command)
    return command
