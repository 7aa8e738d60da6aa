"""Comparing versions: gpuyard's own, and those of Docker's API."""

import re


def is_older(version: str, than: str) -> bool:
    """By their numbers alone, so a release and its candidates count as one."""
    return numbers(version) < numbers(than)


def numbers(version: str) -> tuple[int, ...]:
    """Three, with 0 for each that is missing. What is no version has none, and so is the oldest."""
    found = re.match(r"(\d{1,9})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?", version)
    return tuple(int(number or 0) for number in found.groups()) if found else ()
