"""The NVIDIA Container Toolkit: that it is there, and has no known escape."""

from gpuyard.agent.doctor.findings import RESTART_DOCKER, RESTART_WARNING, fault, ok, warning
from gpuyard.agent.doctor.packages import installs
from gpuyard.agent.host.survey import version_order
from gpuyard.agent.setups import HostSetup
from gpuyard.protocol.health import Finding

# Each flaw by which an image can run code on the host, with the release that mends it, from NVIDIA's security
# bulletins 5582, 5599, 5616, 5659 and 5850 (github.com/NVIDIA/product-security).
ESCAPES = {
    "CVE-2024-0132": "1.16.2",
    "CVE-2024-0135": "1.17.1",
    "CVE-2024-0136": "1.17.1",
    "CVE-2025-23359": "1.17.4",
    "CVE-2025-23266": "1.17.8",
    "CVE-2026-24260": "1.19.1",
}
SAFE_VERSION = max(ESCAPES.values(), key=version_order)


def toolkit_findings(host: HostSetup, *, refused: bool) -> list[Finding]:
    """`refused`: since it last started, Docker has refused a GPU container for want of the toolkit."""
    install, version = installs(host.distributions).toolkit, host.toolkit_version
    first_install = f"Install it, then restart Docker. {RESTART_WARNING}", f"{install} && {RESTART_DOCKER}"
    upgrade = f"Upgrade it to {SAFE_VERSION} or newer. Running containers go on.", install
    found = []
    if refused and host.has_toolkit:
        detail = "Docker refused a GPU container: it has not found the NVIDIA Container Toolkit, which is installed."
        cure = f"Restart Docker, which looks for it only when it starts. {RESTART_WARNING}"
        found.append(fault("toolkit", "no-nvidia-toolkit", detail, cure, RESTART_DOCKER, "gpu-work"))
    elif refused:
        detail = "Docker refused a GPU container, as the NVIDIA Container Toolkit is missing."
        found.append(fault("toolkit", "no-nvidia-toolkit", detail, *first_install, "gpu-work"))
    elif not host.has_toolkit:
        detail = "The NVIDIA Container Toolkit cannot be found, and without it Docker gives out no GPU."
        found.append(warning("toolkit", "toolkit-not-found", detail, *first_install))
    elif version is None:
        detail = "The NVIDIA Container Toolkit does not tell its version, so it may have a known escape."
        found.append(warning("toolkit", "toolkit-version-unknown", detail, *upgrade))
    if version and (cves := [cve for cve, fixed in ESCAPES.items() if version_order(version) < version_order(fixed)]):
        detail = f"NVIDIA Container Toolkit {version} can let an image escape to the host ({', '.join(cves)})."
        found.append(warning("toolkit", "toolkit-escape", detail, *upgrade))
    return found or [ok("toolkit", f"NVIDIA Container Toolkit {version} has no known escape.")]
