"""A run's code, log and outputs, on their way between its server and the hub."""

import re
from typing import Annotated

from msgspec import Meta, Struct

CODE_INSIDE = "/code"
OUTPUTS_INSIDE = "/outputs"
CODE_ID = r"[0-9a-f]{64}"  # the SHA-256 of its tar
MAX_CODE_BYTES = 500 * 10**6
MAX_CODE_FILES = 50_000  # with folders and links
MAX_CODE_TAR_BYTES = MAX_CODE_BYTES + 2048 * MAX_CODE_FILES
MAX_OUTPUT_FILES = 20_000
MAX_OUTPUT_PATH_LENGTH = 1024
# Controls, and bytes that are not UTF-8. isprintable refuses an ideographic space, and differs between two Pythons.
NOT_IN_A_PATH = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Count = Annotated[int, Meta(ge=0, le=2**62)]


class Left(Struct, frozen=True, kw_only=True):
    """What an ended run has for the hub to fetch."""

    log: bool = False
    output_files: Count = 0
    output_bytes: Count = 0


class SendLogs(Struct, frozen=True, tag="send-logs"):
    """One tunnel carries all of a server's logs. The gateway says WantLog and DropLog."""


class WantLog(Struct, frozen=True, kw_only=True, tag="want-log"):
    """The answers are LogPieces as they are printed, and then LogEnd."""

    number: int
    workload_id: str
    offset: Count


class DropLog(Struct, frozen=True, tag="drop-log"):
    number: int


class LogPiece(Struct, frozen=True, tag="log-piece"):
    number: int
    offset: Count  # in bytes, of all that was printed
    text: str


class LogEnd(Struct, frozen=True, tag="log-end"):
    number: int


class SendOutputs(Struct, frozen=True, kw_only=True, tag="send-outputs"):
    """The smallest files that fit, each as an OutputFile and its data, and then OutputsEnd."""

    workload_id: str
    limit_bytes: Count


class OutputFile(Struct, frozen=True, kw_only=True, tag="output-file"):
    path: Annotated[str, Meta(min_length=1, max_length=MAX_OUTPUT_PATH_LENGTH)]
    size_bytes: Count
    mode: Count
    modified_s: Annotated[int, Meta(ge=0, le=2**33)]


class Omitted(Struct, frozen=True, kw_only=True):
    count: Count
    example: Annotated[str, Meta(max_length=200)]


class OutputsEnd(Struct, frozen=True, kw_only=True, tag="outputs-end"):
    over_limit: Omitted | None = None
    unusable: Omitted | None = None  # links, devices, and what cannot be read or named


class ReceiveCode(Struct, frozen=True, kw_only=True, tag="receive-code"):
    """The tar and EndOfData come, and the answer is Done."""

    code_id: Annotated[str, Meta(pattern=rf"^{CODE_ID}\Z")]
