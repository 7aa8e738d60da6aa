import base64
import hmac
import shlex
import time

from click.testing import CliRunner

from gpuyard.cli.main import main
from gpuyard.hub.auth.rights import Action, Actor
from gpuyard.hub.log.act import Act
from gpuyard.hub.users.rules import add_user
from gpuyard.hub.users.schemas import NewUser
from tests.hub.harness import ok
from tests.lab.folders import holding


def attempt(hub, username, password, **more):
    return hub.anonymous.post("/tokens", json={"username": username, "password": password, **more})


def as_holder(hub, answer):
    return hub.client(ok(answer)["token"])


def me(client):
    return ok(client.get("/me"))["user"]


def unclaimed(hub, maker, *usernames):
    """The ids of accounts with no way in, as a roster makes them."""
    user = me(maker)
    act = Act(Action.CREATE_USER, Actor(user["username"], user["id"], user["role"]))
    return hub.write(lambda db: [add_user(db, act, NewUser.model_construct(username=n), None).id for n in usernames])


def app_code(secret, steps_ahead=0):
    """RFC 6238, written out so that the hub's library does not vouch for itself."""
    mac = hmac.digest(base64.b32decode(secret), (int(time.time()) // 30 + steps_ahead).to_bytes(8), "sha1")
    return f"{(int.from_bytes(mac[mac[-1] & 15 :][:4]) & 0x7FFFFFFF) % 10**6:06}"


def cli(hub, line, client=None, stdin=None):
    token = client and client.headers["Authorization"].split()[1]
    env = {"GPUYARD_URL": hub.url, "GPUYARD_TOKEN": token, "XDG_CONFIG_HOME": str(hub.data / "config")}
    return CliRunner().invoke(main, shlex.split(line), input=stdin, env=env, catch_exceptions=False)


def kept_anywhere(hub, secret):
    """In the clear, in the log or in any other table."""
    return bool(holding(secret, hub.data.glob("*.db*")))
