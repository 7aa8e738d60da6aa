"""Reads the folder of a program that is running, and that renames and deletes files meanwhile."""

from contextlib import suppress


def holding(text, paths):
    """Those of the files that have the text in them."""
    found = []
    for path in paths:
        with suppress(FileNotFoundError):
            if path.is_file() and text.encode() in path.read_bytes():
                found.append(path)
    return found
