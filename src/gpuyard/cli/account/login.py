"""`gpuyard login`, `logout` and `whoami`."""

import os
import re
import sys
from pathlib import Path

import click
from msgspec.structs import replace

from gpuyard.cli.account.credentials import otp_option, token_for
from gpuyard.cli.flags import examples
from gpuyard.cli.options import (
    NeedsAnswer,
    confirm,
    hub,
    json_option,
    password_stdin_option,
    plain_http_option,
    read_password,
)
from gpuyard.cli.output import note, print_json, say
from gpuyard.client import Client, HubError, Settings, Unreachable, UntrustedCertificate
from gpuyard.client.settings import load_saved, resolve, save
from gpuyard.client.trust import offered_ca


def _fingerprint(ctx: click.Context, param: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    digits = re.sub(r"^sha-?256|[\s:]", "", text.strip().lower())
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise click.BadParameter("a SHA-256 fingerprint has 64 hexadecimal digits; copy it from the hub's output.")
    return digits


@examples(
    "gpuyard login https://hub.example:8470",
    "gpuyard login -u admin --password-stdin < password.txt",
    "gpuyard login https://hub.example:8470 --token",
)
@click.command()
@click.argument("url", required=False)
@click.option("--username", "-u", help="Asked for where it is not given.")
@password_stdin_option
@otp_option
@click.option("--token", "by_token", is_flag=True, help="Paste or pipe in a personal token, as OIDC users do.")
@click.option("--fingerprint", callback=_fingerprint, help="The SHA-256 of the hub's own CA, which it prints at start.")
@click.option("--ca-file", type=click.Path(path_type=Path), metavar="FILE", help="Trust this CA, such as a campus's.")
@plain_http_option
def login(
    url: str | None,
    username: str | None,
    password_stdin: bool,
    otp: str | None,
    by_token: bool,
    fingerprint: str | None,
    ca_file: Path | None,
    plain_http: bool,
) -> None:
    """Sign in to the hub at URL, and save a token for the other commands.

    With no URL it is GPUYARD_URL, the last hub, or the hub on this machine.
    """
    settings = resolve(url, None, ca_file, plain_http)
    settings.check_safe_for_passwords()
    settings = _trusted(settings, fingerprint)
    if by_token:
        token = _read_token()
        with Client.from_settings(replace(settings, token=token)) as client:
            username = client.me().user.username
    else:
        if username is None and (password_stdin or not sys.stdin.isatty()):
            raise NeedsAnswer("There is no terminal to ask for the username on; give it with --username.")
        username = (username or str(click.prompt("Username", err=True))).strip()
        with Client.from_settings(settings) as client:
            token = token_for(client, username, password_stdin, otp).token
    save(replace(settings, token=token))
    say(f"Signed in to {settings.url} as {username}.")
    if overriding := [name for name in ("GPUYARD_URL", "GPUYARD_TOKEN") if os.environ.get(name)]:
        note(f"While {' or '.join(overriding)} is set, it is used in place of what was saved.")


def _read_token() -> str:
    typed = click.prompt("Token", hide_input=True, err=True) if sys.stdin.isatty() else read_password(from_stdin=True)
    if not re.fullmatch(r"gyt_\w+", token := str(typed).strip(), re.ASCII):
        raise NeedsAnswer("A token starts with gyt_; make one on the hub's page, under your name, in API tokens.")
    return token


def _trusted(settings: Settings, fingerprint: str | None) -> Settings:
    """The settings under which the hub answers, with its own CA pinned where that is needed."""
    if fingerprint and settings.url.startswith("http:"):
        raise click.UsageError(f"--fingerprint needs an https address, and {settings.url} is none.")
    if fingerprint is None:
        try:
            return _checked(settings)
        except UntrustedCertificate:
            if settings.ca_file:
                raise
    ca = offered_ca(settings)
    if fingerprint is None:
        changed = "Its CA is NOT the one that you pinned before" if settings.pinned_ca else "It has a CA of its own"
        note(f"The hub at {settings.url} answers. {changed}, with the SHA-256 fingerprint")
        note(f"  {ca.fingerprint}")
        confirm("Is that the fingerprint that the hub printed at its start?", instead="--fingerprint")
    elif fingerprint != ca.fingerprint:
        raise UntrustedCertificate(
            f"The CA of {settings.url} has another fingerprint, so this may not be your hub; no password was sent."
        )
    return _checked(replace(settings, pinned_ca=ca.pem, ca_file=None))


def _checked(settings: Settings) -> Settings:
    with Client.from_settings(settings) as client:
        client.check()
    return settings


@examples("gpuyard logout")
@click.command()
def logout() -> None:
    """Revoke the saved token and forget it. The hub's address and pinned CA are kept."""
    saved = load_saved()
    if saved is None or saved.token is None:
        say("You are not signed in.")
        return
    try:
        with Client.from_settings(saved) as client:
            client.tokens.revoke()
    except HubError as error:
        if error.status != 401:  # expired or revoked already
            raise
    except Unreachable:
        note("The hub cannot be reached, so the token stays good there until it expires.")
    save(replace(saved, token=None))
    say(f"Signed out of {saved.url}.")


@examples("gpuyard whoami", "gpuyard whoami --json")
@click.command()
@json_option
def whoami(as_json: bool) -> None:
    """Show who you are signed in as, and where. With --json, also your rights."""
    client = hub()
    me = client.me()
    if as_json:
        print_json(me)
    else:
        say(f"You are {me.user.username} ({me.user.role}) at {client.url}, which runs gpuyard {me.version}.")
