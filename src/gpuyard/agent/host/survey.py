"""Reading how this machine is set up. It changes nothing, and calls no address."""

import os
import platform
import re
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path

from gpuyard.agent.host.programs import ProgramFailed, run
from gpuyard.agent.setups import HostSetup, Proxy

AGENT_ENVIRONMENT = "/etc/systemd/system/gpuyard-agent.service.env"
LOGIN_ENVIRONMENT = "/etc/environment"

_VERSIONED = ("nvidia-ctk", "nvidia-container-cli")  # packaged apart, and each has had an escape of its own
_HOOKS = ("nvidia-container-runtime-hook", "nvidia-cdi-hook")
_VERSION_TIMEOUT_S = 3


async def survey(*, in_shell: bool) -> HostSetup:
    """This process's own variables are the shell's or the agent's. The other's are read from their file."""
    release: dict[str, str] = {}
    with suppress(OSError):
        release = platform.freedesktop_os_release()
    own = Proxy.of(os.environ)
    other = Proxy.of(_variables(AGENT_ENVIRONMENT if in_shell else LOGIN_ENVIRONMENT))
    return HostSetup(
        distributions=tuple(f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split()),
        has_nvidia=_has_nvidia(),
        has_toolkit=any(map(shutil.which, _VERSIONED + _HOOKS)),
        toolkit_version=await _toolkit_version(),
        containerd_root=_containerd_root(),
        shell_proxy=own if in_shell else other,
        agent_proxy=other if in_shell and os.access(AGENT_ENVIRONMENT, os.R_OK) else own,
    )


def text_of(path: str | Path) -> str:
    try:
        return Path(path).read_text(errors="replace")
    except OSError:
        return ""


def _variables(path: str) -> dict[str, str]:
    return dict(re.findall(r"""^\s*(?:export\s+)?(\w+)=["']?(.*?)["']?\s*$""", text_of(path), re.MULTILINE))


def _has_nvidia() -> bool:
    return bool(shutil.which("nvidia-smi")) or any(map(_is_nvidia_gpu, Path("/sys/bus/pci/devices").glob("*")))


def _is_nvidia_gpu(device: Path) -> bool:
    return text_of(device / "vendor").startswith("0x10de") and text_of(device / "class").startswith("0x03")


async def _toolkit_version() -> str | None:
    versions = []
    for program in filter(None, map(shutil.which, _VERSIONED)):
        with suppress(ProgramFailed):
            output = await run(program, "--version", timeout_s=_VERSION_TIMEOUT_S)
            versions += re.findall(r"version:? v?(\d+\.\d+\.\d+(?:[-~]rc\.?\d+)?)", output)
    return min(versions, key=version_order, default=None)


def version_order(version: str) -> tuple[int, ...]:
    """A release candidate comes before its release."""
    return (*map(int, re.findall(r"\d+", version)[:3]), "rc" not in version)


def _containerd_root() -> str:
    with suppress(tomllib.TOMLDecodeError):
        if root := tomllib.loads(text_of("/etc/containerd/config.toml")).get("root"):
            return str(root)
    return "/var/lib/containerd"
