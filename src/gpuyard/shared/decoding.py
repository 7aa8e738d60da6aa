"""Files as people save them: PowerShell's > writes UTF-16. The library is imported late, as it costs a hub 2 MiB."""

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def as_text(content: bytes) -> str | None:
    """None where it is no text."""
    from charset_normalizer import from_bytes

    decoded = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False, threshold=1).best()
    return None if decoded is None else str(decoded)


def as_key_text(content: bytes) -> str:
    """A key looks like noise, so no text may be turned down for that."""
    from charset_normalizer import from_bytes

    return str(from_bytes(content, threshold=10).best() or "")
