"""oidc-provider-mock, an OpenID provider built on Authlib. It has packages of its own, as it needs an older Authlib."""

import hashlib
import sys
import tempfile
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from tests.lab.packages import CACHE
from tests.lab.process import Process, free_port, run
from tests.lab.waiting import listening

_PINS = Path(__file__).with_name("provider.txt")


def _installed():
    site = CACHE / f"provider-{hashlib.sha256(_PINS.read_bytes() + sys.version.encode()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "provider.lock"):
        if not site.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                install = [find_uv_bin(), "--system-certs", "pip", "install", "--python", sys.executable, "--no-deps"]
                run(*install, "--target", f"{work}/site", "-r", _PINS)
                Path(work, "site").rename(site)
    return site


def start_provider(stack, folder):
    """Its issuer. Clients must register, so that it checks their secrets."""
    port = free_port()
    argv = [sys.executable, "-m", "oidc_provider_mock", "--port", port, "--require-registration", "true"]
    env = {"PYTHONPATH": _installed(), "PYTHONDONTWRITEBYTECODE": None}
    stack.enter_context(Process(argv, folder / "provider.log", env)).wait_until(lambda: listening(port), timeout_s=90)
    return f"http://127.0.0.1:{port}"
