"""The flags that `gpuyard hub` and `gpuyard up` share."""

import os
from pathlib import Path
from typing import Any

import click
from platformdirs import user_data_path

from gpuyard.cli.flags import together
from gpuyard.cli.programs.gateway_flags import gateway_flags, hub_address, trusted_proxy_flag
from gpuyard.hub.options import Options

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


hub_flags = together(
    click.option(
        "--data", type=click.Path(path_type=Path), metavar="DIR", help="[default: ~/.local/share/gpuyard/hub]"
    ),
    click.option("--host", default=Options.host, show_default=True, help="0.0.0.0 lets other machines in, over TLS."),
    click.option("--port", default=Options.port, type=click.IntRange(0, 65535), metavar="PORT", help="[default: 8470]"),
    click.option("--url", callback=hub_address, metavar="URL", help="The address that others use, if not this one."),
    click.option("--tls-cert", type=_FILE, help="Your own certificate chain, instead of the hub's own CA."),
    click.option("--tls-key", type=_FILE, help="Its key."),
    click.option("--plain-http", is_flag=True, help="No TLS, even off loopback: for use behind a proxy."),
    trusted_proxy_flag,
    gateway_flags,
)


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
