"""Comparing versions of gpuyard."""

import re


def is_older(version: str, than: str) -> bool:
    """By their numbers alone, so a release and its candidates count as one."""
    return _numbers(version) < _numbers(than)


def _numbers(version: str) -> list[int]:
    found = re.match(r"(\d{1,9})(?:\.(\d{1,9}))?(?:\.(\d{1,9}))?", version)
    return [int(number or 0) for number in found.groups()] if found else []
