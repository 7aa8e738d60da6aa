"""Settings for a process that carries many connections, and much data."""

_MOST_OPEN_FILES = 2**20
_KEPT_BLOCK_BYTES = 2 * 2**20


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
