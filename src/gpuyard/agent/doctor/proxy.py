"""Proxy settings, judged by comparing them. Nothing is called, and no name is looked up."""

import shlex
from collections.abc import Iterator
from ipaddress import ip_address
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from gpuyard.agent.doctor.findings import RESTART_DOCKER, RESTART_WARNING, ok, warning
from gpuyard.agent.host.survey import AGENT_ENVIRONMENT, LOGIN_ENVIRONMENT
from gpuyard.agent.setups import UNREADABLE_PROXY, HostSetup, Proxy
from gpuyard.protocol.health import Finding
from gpuyard.shared.loopback import is_loopback

_LOCAL_SUFFIXES = (".local", ".lan", ".internal", ".home.arpa")
# The values go from the shell into a file that only root reads, so a password is never printed.
_GIVE_TO_DOCKER = (
    "env | grep -iE '^(https?|no)_proxy=' | sudo install -D -m 600 /dev/stdin /etc/docker/gpuyard-proxy.env && "
    "printf '[Service]\\nEnvironmentFile=/etc/docker/gpuyard-proxy.env\\n' | "
    "sudo install -D -m 644 /dev/stdin /etc/systemd/system/docker.service.d/gpuyard-proxy.conf && "
    f"sudo systemctl daemon-reload && {RESTART_DOCKER}"
)
_GIVE_TO_DOCKER_CURE = (
    "If pulls fail, run this in a shell that has the right proxy variables, when the server is drained: "
    f"the reload can take GPUs from running containers. {RESTART_WARNING}"
)


def proxy_findings(host: HostSetup, docker: Proxy | None, hub: str | None) -> list[Finding]:
    """`docker` is None while it does not answer."""
    users = {"the shell": host.shell_proxy, "the agent": host.agent_proxy} | ({"Docker": docker} if docker else {})
    if found := [*_unreadable(users), *_docker(host, docker), *_hub(host.agent_proxy, hub), *_shell(host.shell_proxy)]:
        return found
    uses = [f"{user} uses {proxy.address}" for user, proxy in users.items() if proxy.address]
    return [ok("proxy", f"The proxy settings agree: {', '.join(uses)}." if uses else "No proxy is set.")]


def _unreadable(users: dict[str, Proxy]) -> Iterator[Finding]:
    editors = {
        "the shell": f"sudoedit {LOGIN_ENVIRONMENT}",
        "the agent": f"sudoedit {AGENT_ENVIRONMENT}",
        "Docker": "sudo systemctl edit docker",
    }
    for user, proxy in users.items():
        if UNREADABLE_PROXY in (proxy.http, proxy.https):
            detail = f"The proxy that {user} is given is not an address."
            yield warning("proxy", "proxy-unreadable", detail, "Write it as http://HOST:PORT.", editors[user])


def _docker(host: HostSetup, docker: Proxy | None) -> Iterator[Finding]:
    user, proxy = ("shell", host.shell_proxy) if host.shell_proxy.address else ("agent", host.agent_proxy)
    if docker is None or proxy.address in (None, UNREADABLE_PROXY, docker.https):
        return
    # Registries speak HTTPS, for which Docker does not fall back on http_proxy.
    if docker.https is None:
        detail = f"The {user} uses the proxy {proxy.address}, but Docker pulls images without one."
        yield warning("proxy", "proxy-docker-missing", detail, _GIVE_TO_DOCKER_CURE, _GIVE_TO_DOCKER)
    else:
        detail = f"The {user} uses the proxy {proxy.address}, but Docker uses {docker.https}."
        yield warning("proxy", "proxy-differs", detail, _GIVE_TO_DOCKER_CURE, _GIVE_TO_DOCKER)


def _hub(proxy: Proxy, hub: str | None) -> Iterator[Finding]:
    url = urlsplit(hub or "")
    name, through = url.hostname, proxy.https if url.scheme == "https" else proxy.http
    if name and through and not is_loopback(name) and _is_on_site(name) and not _bypasses(proxy, name):
        yield warning(
            "proxy",
            "proxy-hub",
            f"The agent calls the hub through the proxy {through}, though {name} is on a private network.",
            "Name the hub in the agent's no_proxy, where an address range does not count.",
            f"{_exempting(proxy, name, AGENT_ENVIRONMENT)} && sudo systemctl restart gpuyard-agent",
        )


def _shell(proxy: Proxy) -> Iterator[Finding]:
    if proxy.address and (missing := [name for name in ("localhost", "127.0.0.1") if not _bypasses(proxy, name)]):
        yield warning(
            "proxy",
            "proxy-loopback",
            f"The shell sends requests for {' and '.join(missing)} to the proxy {proxy.address}.",
            "Add this machine to no_proxy, and sign in again.",
            _exempting(proxy, ",".join(missing), LOGIN_ENVIRONMENT),
        )


def _bypasses(proxy: Proxy, name: str) -> bool:
    return bool(proxy_bypass_environment(name, {"no": proxy.no_proxy}))


def _exempting(proxy: Proxy, names: str, path: str) -> str:
    line = "no_proxy=" + ",".join(filter(None, ["".join(proxy.no_proxy.split()), names]))
    return f"echo {shlex.quote(line)} | sudo tee -a {path}"


def _is_on_site(name: str) -> bool:
    try:
        return ip_address(name).is_private
    except ValueError:
        return "." not in name or name.endswith(_LOCAL_SUFFIXES)
