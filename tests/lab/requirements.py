"""Skipping, with the reason, where this machine cannot run a test."""

import os
import shutil

import pytest

# The benchmarks use the lab too, and must measure its programs as they come.
UNDER_TEST = "PYTEST_VERSION" in os.environ


def need_root(purpose):
    if os.geteuid() != 0:
        pytest.skip(f"needs root to {purpose}")


def need_programs(*names):
    if missing := [name for name in names if shutil.which(name) is None]:
        pytest.skip(f"needs {', '.join(missing)} on PATH; on Debian, scripts/test installs it when run as root")
