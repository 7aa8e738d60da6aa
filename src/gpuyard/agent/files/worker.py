"""The worker's process. Its argument is a place, and its standard input a socket with a length before each frame.

Its first frame is a reply that says whether it got in.
"""

import os
import signal
import sys
from functools import reduce
from operator import or_
from typing import Any

import msgspec

from gpuyard.agent.files.confinement import InContainer, InHome, enter
from gpuyard.protocol.files import frames
from gpuyard.protocol.files.disk import Disk
from gpuyard.shared.tuning import reuse_large_buffers

# A copy whose network vanished keeps its tunnel for minutes, and its lock on the draft would bar its own successor.
_SILENT_DRAFT_S = 30
REQUEST: msgspec.json.Decoder[Any] = msgspec.json.Decoder(reduce(or_, frames.Request.__subclasses__()))


def serve(place: InContainer | InHome) -> None:
    with open(0, "rb") as requests, open(0, "wb", closefd=False) as replies:

        def answer(reply: frames.Reply, data: bytes = b"") -> None:
            head = frames.pack(reply)
            replies.write(b"".join((frames.length_of(len(head) + len(data)), head, data)))
            replies.flush()

        try:
            disk = Disk(enter(place))
        except OSError as error:
            answer(frames.Reply.of_error(error))
            return
        answer(frames.Reply())
        while size_bytes := int.from_bytes(requests.read(frames.LENGTH_BYTES)):
            if len(frame := requests.read(size_bytes)) < size_bytes:
                return
            signal.alarm(0)
            head, data = frames.unpack(frame)
            reply = disk.carry_out(REQUEST.decode(head), data)
            signal.alarm(_SILENT_DRAFT_S if disk.holds_draft else 0)
            answer(*reply)


if __name__ == "__main__":
    reuse_large_buffers()
    try:
        serve(msgspec.json.decode(sys.argv[1], type=InContainer | InHome))
    finally:
        os._exit(0)  # to print a traceback, Python would read source files from the user's root
