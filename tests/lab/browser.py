"""The machine's own Chromium, driven by Playwright."""

import contextlib
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=45_000)

# The first is the same engine with no window. The others draw a toolbar for every test, at far more CPU.
PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP *.test 127.0.0.1",  # loopback, under a name that browsers do not take for secure
]


@contextlib.contextmanager
def chromium(*more_flags):
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        pytest.skip("needs chromium on PATH; on Debian, scripts/test installs it when run as root")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*FLAGS, *more_flags])
        yield browser
        browser.close()
