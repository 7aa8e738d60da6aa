"""Showing a page in the user's browser."""

import os
import sys
import webbrowser


def open_in_browser(url: str) -> bool:
    """False with no desktop, as over SSH. There `webbrowser` would start a text browser, which can show no page."""
    has_one = sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    return has_one and webbrowser.open(url)
