"""`gpuyard users`."""

import secrets
from typing import Any

import click

from gpuyard.cli.flags import examples, together
from gpuyard.cli.options import (
    ListingGroup,
    hub,
    json_option,
    password_stdin_option,
    plain_http_option,
    read_password,
)
from gpuyard.cli.output import note, print_json, print_table, say, state
from gpuyard.cli.people.account_flags import account_flags, given
from gpuyard.cli.people.rosters import import_roster
from gpuyard.client import User


class _Role(click.Choice[str]):
    def get_invalid_choice_message(self, value: object, ctx: click.Context | None) -> str:
        return f"{super().get_invalid_choice_message(value, ctx)} A teacher is a manager, and a student a member."


_ROLE = _Role(["admin", "manager", "member", "viewer"], case_sensitive=False)
_details = together(
    click.option("--full-name", metavar="NAME"),
    click.option("--email", metavar="ADDRESS"),
    click.option("--student-id", metavar="ID"),
)


@examples(
    "gpuyard users",
    "gpuyard users add student-01",
    "gpuyard users import roster.csv --dry-run",
    "gpuyard users change student-01 --role manager",
    "gpuyard users change student-01 --disable",
)
@click.group(cls=ListingGroup)
def users() -> None:
    """List, add and change users."""


users.add_command(import_roster)


@examples("gpuyard users list --json")
@users.command("list")
@json_option
def list_users(as_json: bool) -> None:
    """List the users. This is the default."""
    found = hub().users.list()
    if as_json:
        print_json(found)
        return
    print_table(
        ["USERNAME", "ROLE", "STATUS", "FULL NAME", "EMAIL"],
        [[u.username, u.role, state(_status(u)), u.full_name or None, u.email or None] for u in found],
        empty="There are no users.",
    )


@examples("gpuyard users add student-01", "gpuyard users add teacher-01 --role manager --email teacher@example.org")
@users.command()
@click.argument("username")
@click.option("--role", type=_ROLE, default="member", show_default=True, help="A teacher needs manager.")
@_details
@account_flags
@password_stdin_option
@plain_http_option
@json_option
def add(
    username: str,
    role: str,
    full_name: str | None,
    email: str | None,
    student_id: str | None,
    password_stdin: bool,
    plain_http: bool,
    as_json: bool,
    **account: Any,
) -> None:
    """Add a user. Unless a password is piped in, one is generated and shown once."""
    password = read_password(from_stdin=True) if password_stdin else secrets.token_urlsafe(12)
    user = hub(plain_http).users.create(
        username, password, role=role, full_name=full_name, email=email, student_id=student_id, **given(account)
    )
    if as_json:
        print_json(user)
    else:
        say(f"Added {user.username} as {user.role}.")
    if not password_stdin:
        (note if as_json else say)(f"Password: {password}")


@examples("gpuyard users change student-01 --quota-gpus 2", "gpuyard users change student-01 --disable")
@users.command()
@click.argument("username", metavar="USER")
@click.option("--role", type=_ROLE, help="A teacher needs manager.")
@_details
@account_flags
@click.option("--disable/--enable", "disabled", default=None, help="Disabling stops their work and keeps their files.")
@click.option("--password", "ask_password", is_flag=True, help="Ask for a new password.")
@password_stdin_option
@plain_http_option
@json_option
def change(
    username: str,
    role: str | None,
    full_name: str | None,
    email: str | None,
    student_id: str | None,
    disabled: bool | None,
    ask_password: bool,
    password_stdin: bool,
    plain_http: bool,
    as_json: bool,
    **account: Any,
) -> None:
    """Change a user's role, details, UID, quota or password, or disable them."""
    details = {role, full_name, email, student_id, disabled} - {None}
    if not (details or ask_password or password_stdin or given(account)):
        raise click.UsageError("Say what to change: --role, --full-name, --email, --password, --disable or --enable.")
    api = hub(plain_http).users
    user = api.get(username)
    password = read_password(password_stdin, twice=True) if ask_password or password_stdin else None
    user = api.change(
        user,
        role=role,
        disabled=disabled,
        password=password,
        full_name=full_name,
        email=email,
        student_id=student_id,
        **given(account),
    )
    if as_json:
        print_json(user)
    else:
        say(f"Changed {user.username} ({user.role}, {_status(user)}).")


def _status(user: User) -> str:
    return "disabled" if user.disabled else "active"
