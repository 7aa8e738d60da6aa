"""The command line in this process, which saves the start of one for each command."""

import io
import shlex
import sys

import pytest
from click.testing import CliRunner

from gpuyard.cli.main import main
from gpuyard.client import Client, Settings


def token_of(user):
    return user.headers["Authorization"].removeprefix("Bearer ")


def client_of(hub, user=None):
    return Client.from_settings(Settings(url=hub.url, token=token_of(user or hub.admin)))


class Terminal(io.StringIO):
    def isatty(self):
        return True


def drawn(line, hub=None, user=None, screen=None):
    """All that the command sends to a terminal on its standard error."""
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": token_of(user or hub.admin)} if hub else {}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"TERM": "xterm", "NO_COLOR": "1", **env}.items():
            patch.setenv(name, value)
        patch.setattr(sys, "stderr", screen := screen or Terminal())
        main(shlex.split(line), standalone_mode=False)
    return screen.getvalue()


def gpuyard(hub, line, status=0, user=None, **env):
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": token_of(user or hub.admin), **env}
    done = CliRunner().invoke(main, shlex.split(line), env=env, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done
