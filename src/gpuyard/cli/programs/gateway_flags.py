"""The flags for the gateway and proxies. `gpuyard service` takes them too, in a server's copy that has no hub."""

import re
from ipaddress import ip_network
from urllib.parse import urlsplit

import click

from gpuyard.cli.flags import together
from gpuyard.shared.ports import GATEWAY_PORTS


def web_address(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    try:
        parts = urlsplit(text or "")
        if text is None or (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
            return text
    except ValueError:
        pass
    raise click.BadParameter("it must look like https://gpu.example.org.")


def hub_address(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if urlsplit(web_address(context, option, text) or "").path.strip("/"):
        raise click.BadParameter("the pages do not work below a path; give the hub a name of its own.")
    return text


def _proxies(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    """uvicorn would take a host name too, and never match it."""
    for text in texts:
        try:
            ip_network(text)
        except ValueError as error:
            raise click.BadParameter(
                f"{text} is no IP address or network; it must look like 10.0.0.2 or 10.0.0.0/24."
            ) from error
    return texts


trusted_proxy_flag = click.option(
    "--trusted-proxy", multiple=True, callback=_proxies, metavar="ADDRESS", help="Believe its X-Forwarded-For header."
)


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


gateway_flags = together(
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
)
