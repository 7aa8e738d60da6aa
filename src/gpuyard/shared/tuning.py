"""Settings for a process that carries many connections, and much data."""

from collections.abc import Callable
from functools import cache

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


def keep_heaps_small() -> None:
    """glibc would keep a heap for each thread, and in each up to twice the largest block that was ever freed."""
    _of_glibc("mallopt", _M_ARENA_MAX, 2)
    _of_glibc("mallopt", _M_MMAP_THRESHOLD, 2**19)  # above the 256 KiB that each TLS read asks for
    _of_glibc("mallopt", _M_TRIM_THRESHOLD, 2**20)


def give_memory_back() -> None:
    """By itself, glibc returns only what is free at the end of a heap."""
    _of_glibc("malloc_trim", 0)


def give_pages_back(unused: memoryview) -> None:
    """A new block keeps whatever pages its place in the heap had, though it may never use them. It loses its bytes."""
    import ctypes
    import mmap

    start = ctypes.addressof(ctypes.c_char.from_buffer(unused))
    skipped = -start % mmap.PAGESIZE
    if (size := (len(unused) - skipped) // mmap.PAGESIZE * mmap.PAGESIZE) > 0:
        _of_glibc("madvise", ctypes.c_void_p(start + skipped), ctypes.c_size_t(size), mmap.MADV_DONTNEED)


def _of_glibc(name: str, *arguments: object) -> None:
    if function := _function(name):
        function(*arguments)


@cache
def _function(name: str) -> Callable[..., object] | None:
    import ctypes

    return getattr(ctypes.CDLL(None), name, None)
