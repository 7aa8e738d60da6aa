"""The line to paste on a server that has no gpuyard yet."""

import shlex
from collections.abc import Sequence
from urllib.parse import urlsplit


def install_command(hub_url: str, token: str, pinned_public_key: str | None, more: Sequence[str] = ()) -> str:
    """`pinned_public_key` is the base64 SHA-256 of the certificate's SPKI, where the hub is its own authority."""
    hub_url = hub_url.rstrip("/")
    curl = ["curl", "-fsS"]
    if ":" in (urlsplit(hub_url).hostname or ""):
        curl.append("--globoff")  # curl would read an IPv6 address's brackets as a range
    if pinned_public_key:
        # --insecure drops only the search for an authority that the server lacks. curl still enforces the pin.
        curl += ["--insecure", "--pinnedpubkey", f"sha256//{pinned_public_key}"]
    download = shlex.join([*curl, f"{hub_url}/install.sh"])
    # The token goes by environment, since every user of the server can read a command line.
    return f"{download} | GPUYARD_JOIN_TOKEN={shlex.quote(token)} sh -s -- {shlex.join([hub_url, *more])}"
