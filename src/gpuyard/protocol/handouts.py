"""Sending a hand-out to the gateway: for each file a note and then its data, and EndOfData after the last."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_HANDOUT_BYTES = 10**9
MAX_HANDOUT_FILES = 10_000
MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 200  # of Linux's 255, so that a copy beside the student's can have a longer one
TOO_LARGE = (
    f"A hand-out holds at most {MAX_HANDOUT_FILES:,} files and {MAX_HANDOUT_BYTES // 10**9} GB, "
    "and a larger data set belongs in a shared folder"
)
LITTER = (".git", ".ipynb_checkpoints", "__pycache__", ".DS_Store")  # left out of a folder


class HandoutFile(Struct, frozen=True, kw_only=True, tag="file"):
    path: str  # from the class folder
    size_bytes: Annotated[int, Meta(ge=0)]
    executable: bool = False


def complaint_about(path: str) -> str | None:
    steps = path.split("/")
    if {"", ".", ".."}.intersection(steps) or any(character < " " for character in path):
        return "is not a plain path inside the class folder"
    try:
        too_long = len(path.encode()) > MAX_PATH_BYTES or any(len(step.encode()) > MAX_NAME_BYTES for step in steps)
    except UnicodeEncodeError:
        return "has a name that is not UTF-8"
    return f"has a name of over {MAX_NAME_BYTES} bytes, or a path of over {MAX_PATH_BYTES}" if too_long else None
