"""Swaps a password for a token, and asks for whatever else the hub wants."""

import sys

import click

from gpuyard.cli.options import NeedsAnswer, read_password
from gpuyard.cli.output import note
from gpuyard.client import Client, HubError, NewToken

otp_option = click.option("--otp", metavar="CODE", help="From your authenticator app; asked for where it is needed.")


def ask_otp() -> str:
    if not sys.stdin.isatty():
        raise NeedsAnswer("This needs the code from your authenticator app; give it with --otp.")
    return str(click.prompt("Code from the app", err=True))


def token_for(
    client: Client,
    username: str,
    password_stdin: bool,
    otp: str | None,
    name: str | None = None,
    life_s: int | None = None,
) -> NewToken:
    password, new_password = read_password(password_stdin), None
    while True:
        try:
            return client.tokens.create(
                username, password, otp=otp, new_password=new_password, name=name, expires_in_s=life_s
            )
        except HubError as error:
            if error.code == "otp-needed" and not otp:
                otp = ask_otp()
            elif error.code == "new-password-needed" and new_password is None:
                new_password = _new_password(password_stdin)
            else:
                raise


def _new_password(from_stdin: bool) -> str:
    if not from_stdin:
        note("The sign-in code is right; now choose a password.")
    if password := read_password(from_stdin, twice=True):
        return password
    raise NeedsAnswer("That is a sign-in code; give your new password on the line after it.")
