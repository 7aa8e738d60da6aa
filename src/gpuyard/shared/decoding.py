"""Files as people save them: PowerShell's > writes UTF-16. The library is imported late, as it costs a hub 2 MiB."""

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


def as_text(content: bytes) -> str | None:
    """None where it is no text."""
    from charset_normalizer import from_bytes

    # The library looks for prose. It would take a key for noise, and rank "Â°C" above "°C".
    readings = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False, threshold=10)
    texts = [reading for reading in readings if "\0" not in str(reading)]
    best = min(texts, key=lambda text: (text.encoding != "utf_8", text.encoding != "cp1252"), default=None)
    return None if best is None else str(best)
