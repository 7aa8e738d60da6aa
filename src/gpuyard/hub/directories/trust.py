import functools
import ssl


@functools.lru_cache(4)
def tls_context(ca: str) -> ssl.SSLContext:
    """Trusts `ca` alone, or the system's CAs where it is empty. Kept, since those are slow to read."""
    return ssl.create_default_context(cadata=ca or None)
