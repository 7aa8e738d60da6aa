"""Reading a pod's log a piece at a time, with nothing lost or repeated between the pieces.

A kubelet rotates its file, so a count of bytes names no place. A line's stamp does, but the stamps of the two streams
are not in one order, and a request can only name a second. So a read begins early, and looks for the last line.
"""

import codecs
import re
from datetime import UTC, datetime
from functools import lru_cache

from msgspec import Struct

GAP = b"[Lines may be missing here: the node had rotated its log before the hub could read them.]\n"
_STAMP = re.compile(rb"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.(\d{9})(Z|[+-]\d\d:\d\d) ")
_LONGEST_STAMP = len("2006-01-02T15:04:05.000000000+02:00 ")
_SECOND_NS = 10**9
_DISORDER_S = 2
_MOST_OF_A_COMPLAINT = 300


class Place(Struct, array_like=True):
    at_ns: int = 0  # of the last line that was begun
    lines: int = 0  # in a row with that very stamp
    taken_bytes: int = 0  # of that line
    newest_ns: int = 0

    def since(self) -> dict[str, str]:
        """For the request."""
        at = datetime.fromtimestamp(max(0, self.at_ns // _SECOND_NS - _DISORDER_S), UTC)
        return {"sinceTime": f"{at:%Y-%m-%dT%H:%M:%SZ}"} if self.lines else {}


class Lines:
    """For one answer. `place` follows what it has given out."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self.complaint = ""  # a kubelet that cannot read its file answers 200, and says so in a line with no stamp
        self._to_pass, self._passing_bytes = place.lines, 0
        self._rest, self._mid_line, self._is_wanted = b"", False, False

    def take(self, data: bytes) -> bytes:
        """The new text, as UTF-8. With no data, the answer has ended."""
        *whole, part = (self._rest + data).split(b"\n")
        texts = [self._piece(line + b"\n") for line in whole]
        used = len(part) if not data else _whole_characters(part) * (self._mid_line or len(part) >= _LONGEST_STAMP)
        if used:
            texts.append(self._piece(part[:used]))
        self._rest = part[used:]
        return b"".join(texts).decode(errors="replace").encode()

    def _piece(self, piece: bytes) -> bytes:
        before = b""
        if not self._mid_line:
            if stamp := _STAMP.match(piece):
                before = self._begin(_second(stamp[1] + stamp[3]) * _SECOND_NS + int(stamp[2]))
                self.complaint, piece = "", piece[stamp.end() :]
            else:  # or the tail of a long line that began before the second that was asked for
                self._is_wanted = False
                self.complaint = piece[:_MOST_OF_A_COMPLAINT].decode(errors="replace").strip()
        self._mid_line = not piece.endswith(b"\n")
        if not self._is_wanted:
            return b""
        piece, self._passing_bytes = piece[self._passing_bytes :], max(0, self._passing_bytes - len(piece))
        self.place.taken_bytes += len(piece)
        return before + piece

    def _begin(self, at_ns: int) -> bytes:
        place, was_lost = self.place, bool(self._to_pass)
        if self._to_pass and at_ns <= place.newest_ns:
            self._to_pass -= at_ns == place.at_ns
            self._is_wanted, self._passing_bytes = not self._to_pass, place.taken_bytes
            return b""
        self._to_pass, self._is_wanted, self._passing_bytes = 0, True, 0
        place.lines = place.lines + 1 if at_ns == place.at_ns else 1
        place.at_ns, place.taken_bytes, place.newest_ns = at_ns, 0, max(at_ns, place.newest_ns)
        return GAP * was_lost


def _whole_characters(data: bytes) -> int:
    return codecs.utf_8_decode(data, "replace", False)[1]


@lru_cache(maxsize=64)
def _second(stamp: bytes) -> int:
    return int(datetime.fromisoformat(stamp.decode()).timestamp())
