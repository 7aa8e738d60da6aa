"""The files that OpenSSH reads: gpuyard's own two, and one line in the user's config."""

import codecs
import re
import stat
from pathlib import Path

from gpuyard.client import SshAddress
from gpuyard.errors import GpuyardError
from gpuyard.shared.files import write_whole
from gpuyard.shared.ssh import JUMP_USER


def write_entries(folder: Path, suffix: str, address: SshAddress) -> Path:
    """The answer is gpuyard's own file."""
    if re.search(r"""["\\%*?\[\x00-\x1f]|\$\{""", folder.as_posix()):
        raise GpuyardError(f"OpenSSH would misread the path {folder}; choose another with --ssh-dir.")
    own, known_hosts = folder / "gpuyard" / f"{suffix}.conf", folder / "gpuyard" / f"{suffix}.known_hosts"
    entries = _entries(suffix, address, known_hosts)
    host_key = _word(address.host_key, r"ssh-ed25519 [A-Za-z0-9+/=]+")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        own.parent.mkdir(mode=0o700, exist_ok=True)
        write_whole(known_hosts, f"gpuyard-{suffix} {host_key}\n".encode())
        write_whole(own, entries.encode())
        _include(folder / "config", f'Include "{own.as_posix()}"'.encode())
    except OSError as error:
        raise GpuyardError(f"Cannot write {error.filename or folder}: {error.strerror}.") from error
    return own


def _entries(suffix: str, address: SshAddress, known_hosts: Path) -> str:
    direct = f"  HostName {_word(address.host, r'[A-Za-z0-9_:][A-Za-z0-9_.:-]*')}\n  Port {address.port}\n"
    logins = sorted(_word(login, r"[a-z0-9_][a-z0-9_.-]*") for login in address.logins.values())
    return "\n".join(
        [
            "# Written by `gpuyard ssh-config`, which replaces this whole file. Put your own settings in ../config.\n",
            *(f"Host {login}.{suffix}\n{direct}  User {login}\n  ProxyJump none\n" for login in logins),
            f"Host gpuyard-{suffix}\n{direct}  User {JUMP_USER}\n",
            f"# Containers that are made later.\nHost *.{suffix}\n  ProxyJump gpuyard-{suffix}\n",
            f"Host *.{suffix} gpuyard-{suffix}\n"
            f"  HostKeyAlias gpuyard-{suffix}\n"
            f'  UserKnownHostsFile "{known_hosts.as_posix()}"\n'
            "  StrictHostKeyChecking yes\n"
            "  CheckHostIP no\n"
            "  UpdateHostKeys no\n"
            "  ServerAliveInterval 30\n",
        ]
    )


def _word(text: str, pattern: str) -> str:
    """A line in this file can run a command, so not even the hub's word is taken."""
    if not re.fullmatch(pattern, text):
        raise GpuyardError(f"The hub's answer holds {text[:80]!r}, which cannot go into an SSH entry.")
    return text


def _include(config: Path, line: bytes) -> None:
    """At the top, since below a Host line it would count for that host alone."""
    config = config.resolve()  # it is often a link into a repository of dotfiles
    before, mode = (config.read_bytes(), stat.S_IMODE(config.stat().st_mode)) if config.exists() else (b"", 0o600)
    if b"\0" in before:
        raise GpuyardError(f"{config} is not UTF-8 text, so OpenSSH cannot read it; save it as UTF-8 first.")
    rest = before.removeprefix(codecs.BOM_UTF8)
    above_hosts = re.split(rb"(?im)^[ \t]*(?:Host|Match)\b", rest, maxsplit=1)[0]
    if line not in map(bytes.strip, above_hosts.splitlines()):
        newline = b"\r\n" if b"\r\n" in rest else b"\n"
        write_whole(config, before.removesuffix(rest) + line + newline + rest, mode)
