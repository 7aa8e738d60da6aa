"""`gpuyard sign-in`."""

import json

import click

from gpuyard.cli.account.credentials import ask_otp, otp_option
from gpuyard.cli.flags import examples
from gpuyard.cli.hub.settings import value_of
from gpuyard.cli.options import (
    confirm,
    hub,
    json_option,
    password_stdin_option,
    plain_http_option,
    read_password,
    yes_option,
)
from gpuyard.cli.output import note, print_fields, print_json, print_table, say
from gpuyard.cli.terminal import waiting
from gpuyard.client import CodeSheet

_section = click.argument("section", type=click.Choice(["ldap", "oidc"], case_sensitive=False))


@examples(
    "gpuyard sign-in codes --project vision",
    "gpuyard sign-in codes student-01 --reset",
    "gpuyard settings set ldap.url ldaps://ldap.example.org",
    "gpuyard sign-in test ldap student-01",
)
@click.group("sign-in")
def sign_in() -> None:
    """Your password, sign-in codes, two-step sign-in, LDAP and OIDC."""


@examples("gpuyard sign-in codes --project vision", "gpuyard sign-in codes student-01 --reset")
@sign_in.command()
@click.argument("usernames", nargs=-1, metavar="[USER]...")
@click.option("--project", metavar="PROJECT", help="For all of its members but its managers.")
@click.option("--reset", is_flag=True, help="Also for those who have a password, and have forgotten it.")
@json_option
def codes(usernames: tuple[str, ...], project: str | None, reset: bool, as_json: bool) -> None:
    """Print sign-in codes, with which people sign in and choose a password. Their earlier codes end."""
    client, names = hub(), list(usernames)
    if project:
        found = client.projects.get(project)
        names += [name for name in found.members if name not in found.managers]
    if not names:
        raise click.UsageError("Name some users, or with --project a project that has members.")
    print_codes(sheet := client.sign_in.codes(names, reset=reset), as_json)
    if not sheet.codes:
        raise click.exceptions.Exit(1)


def print_codes(sheet: CodeSheet, as_json: bool = False) -> None:
    if as_json:
        print_json(sheet)
    elif sheet.codes:
        rows = [[each.username, each.full_name, each.code] for each in sheet.codes]
        print_table(["USERNAME", "FULL NAME", "SIGN-IN CODE"], rows, empty="")
        until = f"{sheet.codes[0].expires_at.astimezone():%Y-%m-%d %H:%M}"
        note(f"They type the code as their password, at {sheet.url}. It works once, until {until}.")
    for reason in dict.fromkeys(each.reason for each in sheet.skipped):
        note(f"No code for {', '.join(each.username for each in sheet.skipped if each.reason == reason)}. {reason}")


@examples("gpuyard sign-in password")
@sign_in.command()
@click.option("--password-stdin", is_flag=True, help="Read the present password, then the new one, a line each.")
@plain_http_option
def password(password_stdin: bool, plain_http: bool) -> None:
    """Change your own password."""
    present = read_password(password_stdin, prompt="Present password")
    hub(plain_http).users.change_own_password(present, read_password(password_stdin, twice=True, prompt="New password"))
    say("Your password is changed.")


@examples("gpuyard sign-in status")
@sign_in.command()
@json_option
def status(as_json: bool) -> None:
    """Show whether LDAP and OIDC are on and have their secrets, and the address to register with OIDC's provider."""
    api = hub().sign_in
    methods, setup = api.methods(), api.setup()
    if as_json:
        click.echo(json.dumps(methods.raw | setup.raw, indent=2))
        return
    fields = {
        section.upper(): f"{'on' if is_on else 'off'}, with {'a' if section in setup.secrets else 'no'} secret"
        for section, is_on in (("ldap", methods.ldap), ("oidc", methods.oidc is not None))
    }
    print_fields(fields | {"Redirect URI": setup.redirect_uri})


@examples("gpuyard sign-in totp-on")
@sign_in.command("totp-on")
@plain_http_option
def totp_on(plain_http: bool) -> None:
    """Turn on two-step sign-in for yourself. The page does the same with a QR code."""
    api = hub(plain_http).sign_in
    password, secret = read_password(from_stdin=False), api.totp_secret().secret
    note(f"Type this key into an authenticator app: {secret}")
    recovery_codes = api.turn_totp_on(secret, ask_otp(), password)
    note("Two-step sign-in is on. Without your phone, each of these signs you in once; keep them safe.")
    for code in recovery_codes:
        say(code)


@examples("gpuyard sign-in totp-off", "gpuyard sign-in totp-off student-01")
@sign_in.command("totp-off")
@click.argument("username", required=False, metavar="[USER]")
@otp_option
@password_stdin_option
@plain_http_option
def totp_off(username: str | None, otp: str | None, password_stdin: bool, plain_http: bool) -> None:
    """Turn off your two-step sign-in or, as an admin, that of someone who has lost their phone."""
    api = hub(plain_http).sign_in
    if username:
        api.remove_totp(username)
    else:
        api.turn_totp_off(password=read_password(password_stdin), otp=otp or ask_otp())
    say("Two-step sign-in is off.")


@examples("gpuyard sign-in release student-01")
@sign_in.command()
@click.argument("username", metavar="USER")
@yes_option
def release(username: str, yes: bool) -> None:
    """Forget how someone signs in, to move them between a password, LDAP and OIDC. Their work and files stay."""
    client = hub()
    user = client.users.get(username)
    if not yes:
        confirm(f"Release {user.username}? Their password or link, tokens and SSH keys go.")
    client.sign_in.release(user)
    say(f"{user.username} goes to the next sign-in with a code, LDAP or OIDC.")


@examples("gpuyard sign-in secret ldap", "gpuyard sign-in secret oidc --password-stdin < secret.txt")
@sign_in.command()
@_section
@password_stdin_option
@plain_http_option
def secret(section: str, password_stdin: bool, plain_http: bool) -> None:
    """Set LDAP's bind password or OIDC's client secret. Set the address first: a change to it clears this."""
    typed = read_password(password_stdin)
    hub(plain_http).sign_in.set_secret(section, typed)
    say(f"The secret of {section} is {'set' if typed else 'cleared'}.")


@examples("gpuyard sign-in test oidc", "gpuyard sign-in test ldap student-01 --set url=ldaps://ldap.example.org")
@sign_in.command()
@_section
@click.argument("username", required=False, metavar="[USER]")
@click.option("--set", "pairs", multiple=True, metavar="NAME=VALUE", help="Try this value, and do not save it.")
@click.option("--password-stdin", is_flag=True, help="Try the secret on standard input, and do not save it.")
@plain_http_option
def test(section: str, username: str | None, pairs: tuple[str, ...], password_stdin: bool, plain_http: bool) -> None:
    """Try the settings. With LDAP and a username, show what that user's groups give."""
    if bare := next((pair for pair in pairs if "=" not in pair), None):
        raise click.UsageError(f"Write --set {bare}=VALUE.")
    named = (pair.partition("=") for pair in pairs)
    changes = {name.removeprefix(f"{section}."): value_of(value) for name, _, value in named}
    api, typed = hub(plain_http).sign_in, read_password(from_stdin=True) if password_stdin else None
    if section == "oidc":
        with waiting("Asking the provider"):
            api.test_oidc(changes=changes, secret=typed)
        say("The provider answers, has keys, and does not refuse this client.")
        return
    with waiting("Asking the server"):
        user = api.test_ldap(username, changes=changes, secret=typed)
    if user:
        say(f"Found {user.full_name or username}, in: {'; '.join(user.groups) or 'no group'}.")
        say(f"Role from groups: {user.role or 'none'}. Projects: {', '.join(user.projects) or 'none'}.")
    else:
        say("The server answers, and can be searched.")
