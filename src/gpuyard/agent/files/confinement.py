"""How a worker shuts itself in. Its root is then the user's to write, so it must never load code again."""

import ctypes
import errno
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from gpuyard.protocol.files.disk import require_plain

_MAX_OPEN_FILES = 512
_CLONE_NEWNS = 0x20000
_MS_RDONLY, _MS_REMOUNT, MS_BIND, _MS_REC, _MS_SLAVE = 0x1, 0x20, 0x1000, 0x4000, 0x80000
_MNT_DETACH = 2
_PR_SET_DUMPABLE, _PR_SET_KEEPCAPS, _PR_SET_NO_NEW_PRIVS = 4, 8, 38
_CAPABILITIES_VERSION = 0x20080522
_FILE_CAPABILITIES = 0b1011  # CHOWN, DAC_OVERRIDE and FOWNER
_SCRATCH = b"/dev"  # any folder that is sure to exist; only this process sees what is mounted on it
_libc = ctypes.CDLL(None, use_errno=True)


class Identity(Struct, frozen=True):
    uid: int
    gid: int
    groups: tuple[int, ...]
    capabilities: int = 0


class InContainer(Struct, frozen=True, tag=True):
    """Descriptors from /proc, of the container's first process."""

    root_fd: int
    status_fd: int
    environ_fd: int


class InHome(Struct, frozen=True, tag=True):
    folder_fd: int
    mount_point: bytes  # where containers have it
    identity: Identity


def enter(place: InContainer | InHome) -> Callable[[bytes, int], int]:
    """The answer opens a file that exists."""
    own_descriptors = os.open("/proc/self/fd", os.O_PATH)
    identity, home = _enter_container(place) if isinstance(place, InContainer) else _enter_home(place)
    sys.meta_path.clear()
    sys.path.clear()
    os.chroot(".")
    os.closerange(3, own_descriptors)
    os.closerange(own_descriptors + 1, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
    resource.setrlimit(resource.RLIMIT_NOFILE, (_MAX_OPEN_FILES, _MAX_OPEN_FILES))
    _become(identity)
    os.umask(0o022)
    with suppress(OSError):
        os.chdir(home)
    kernel_devices = {os.stat(path).st_dev for path in ("/proc", "/sys") if os.path.ismount(path)}

    def open_existing(path: bytes, flags: int) -> int:
        # An image can hold any device node, and only the container's cgroup keeps it shut. Merely opening one can do
        # harm, so the file is pinned and looked at first, and then that very file is opened.
        pinned = os.open(path, os.O_PATH | flags & os.O_NOFOLLOW)
        try:
            require_plain(facts := os.fstat(pinned))
            if facts.st_dev in kernel_devices:
                raise OSError(errno.EINVAL, "It is part of the kernel, and not a file")
            return os.open(str(pinned), flags & ~os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=own_descriptors)
        finally:
            os.close(pinned)

    return open_existing


def _enter_container(place: InContainer) -> tuple[Identity, bytes]:
    """The kernel's word on who the container is also holds where Docker maps its users to others."""
    with open(place.status_fd, "rb") as file:
        status = {line.split(b":")[0]: line.split()[1:] for line in file}
    with open(place.environ_fd, "rb") as file:
        homes = [pair.removeprefix(b"HOME=") for pair in file.read().split(b"\0") if pair.startswith(b"HOME=")]
    identity = Identity(
        uid=int(status[b"Uid"][1]),
        gid=int(status[b"Gid"][1]),
        groups=tuple(map(int, status[b"Groups"])),
        capabilities=int(status[b"CapEff"][0], 16) & _FILE_CAPABILITIES,
    )
    os.fchdir(place.root_fd)
    return identity, homes[0] if homes else b"/"


def _enter_home(place: InHome) -> tuple[Identity, bytes]:
    """An empty root with the home where a container has it, so that absolute symlinks mean the same in both."""
    os.seteuid(place.identity.uid)  # NFS lets the owner in, and not root
    os.fchdir(place.folder_fd)  # unlike a descriptor, the working folder comes along into the new namespace
    os.seteuid(0)
    _check(_libc.unshare(_CLONE_NEWNS))
    mount(None, b"/", None, _MS_REC | _MS_SLAVE)
    mount(b"home", _SCRATCH, b"tmpfs", 0, b"mode=755,size=64k")
    os.umask(0o022)
    os.makedirs(_SCRATCH + place.mount_point)
    mount(b"/proc/self/cwd", _SCRATCH + place.mount_point, None, MS_BIND | _MS_REC)
    mount(None, _SCRATCH, None, _MS_REMOUNT | MS_BIND | _MS_RDONLY)
    os.chdir(_SCRATCH)
    return place.identity, place.mount_point


def _become(identity: Identity) -> None:
    _prctl(_PR_SET_KEEPCAPS, 1)
    os.setgroups(identity.groups)
    os.setresgid(identity.gid, identity.gid, identity.gid)
    os.setresuid(identity.uid, identity.uid, identity.uid)
    header = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0)
    _check(_libc.capset(header, (ctypes.c_uint32 * 6)(identity.capabilities, identity.capabilities)))
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    _prctl(_PR_SET_DUMPABLE, 0)


def mount(source: bytes | None, target: bytes, kind: bytes | None, flags: int, options: bytes | None = None) -> None:
    _check(_libc.mount(source, target, kind, ctypes.c_ulong(flags), options))


def unmount(target: bytes) -> None:
    """With all that is mounted within it."""
    _check(_libc.umount2(target, _MNT_DETACH))


def _prctl(option: int, value: int) -> None:
    _check(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
