"""Settings for a process that carries many connections, and much data."""

_MOST_OPEN_FILES = 2**20
_KEPT_BLOCK_BYTES = 2 * 2**20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def allow_many_files() -> None:
    """The default is 1,024."""
    import resource  # which a client on Windows lacks

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, _MOST_OPEN_FILES), most))


def reuse_large_buffers() -> None:
    """glibc would hand each chunk's memory back to the kernel, and fault it in again for the next.

    It keeps up to twice the largest block that it has seen freed: see M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(_KEPT_BLOCK_BYTES)


def give_memory_back() -> None:
    """glibc would keep a heap for each thread, and in each up to twice the largest block that was ever freed."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 2)
        mallopt(_M_MMAP_THRESHOLD, 2**19)  # above the 256 KiB that each TLS read asks for
        mallopt(_M_TRIM_THRESHOLD, 2**20)
