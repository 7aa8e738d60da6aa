"""Reading a kept log. All of it blocks."""

from collections.abc import Iterator
from itertools import islice

from gpuyard.shared.capped_log import PIECE_BYTES, CappedLog

MAX_ANSWER_BYTES = 1024 * 1024
MAX_MATCH_LENGTH = 500


def after(log: CappedLog, offset: int, end: int) -> tuple[bytes, int]:
    """With the offset to go on from."""
    pieces = list(islice(log.pieces(offset, end), MAX_ANSWER_BYTES // PIECE_BYTES))
    return b"".join(data for _, data in pieces), pieces[-1][0] + len(pieces[-1][1]) if pieces else max(offset, end)


def tail(log: CappedLog, lines: int, end: int) -> bytes:
    start, room = end, MAX_ANSWER_BYTES
    for segment in reversed(log.segments()):
        if room > 0 and segment.start < end:
            start = max(segment.start, min(end, segment.end) - room)
            room -= min(end, segment.end) - start
    data = b"".join(data for _, data in log.pieces(start, end))
    parts = data.rsplit(b"\n", lines + data.endswith(b"\n"))
    if len(parts) > lines + data.endswith(b"\n") or (start and any(parts[1:])):
        del parts[0]  # too early, or a part of a line
    return b"\n".join(parts).decode(errors="ignore").encode()


def search(log: CappedLog, text: str) -> Iterator[tuple[int, str]]:
    """Lines count from 1, as in the download. Of a long one, the part around the match is given."""
    wanted, number, rest, found_in = text.lower(), 1, "", 0
    for _, data in log.pieces(0):
        block = rest + data.decode(errors="replace")
        if wanted in block.lower():
            for place, line in enumerate(block.split("\n"), number):
                if place > found_in and (at := line.lower().find(wanted)) >= 0:
                    found_in, start = place, max(0, at - MAX_MATCH_LENGTH // 2) * (len(line) > MAX_MATCH_LENGTH)
                    yield place, line[start : start + MAX_MATCH_LENGTH]
        number += block.count("\n")
        rest = block.rpartition("\n")[2][-MAX_MATCH_LENGTH:]
