"""The command line in this process, which saves the start of one for each command."""

import shlex

from click.testing import CliRunner

from gpuyard.cli.main import main
from gpuyard.client import Client, Settings


def token_of(user):
    return user.headers["Authorization"].removeprefix("Bearer ")


def client_of(hub, user=None):
    return Client.from_settings(Settings(url=hub.url, token=token_of(user or hub.admin)))


def gpuyard(hub, line, status=0, user=None, **env):
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": token_of(user or hub.admin), **env}
    done = CliRunner().invoke(main, shlex.split(line), env=env, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done
