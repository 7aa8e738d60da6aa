"""What the hub's commands share: the client, common options, and questions for the user."""

import sys

import click
from click.shell_completion import CompletionItem

from gpuyard.cli.text import printable
from gpuyard.client import Client
from gpuyard.errors import GpuyardError

json_option = click.option("--json", "as_json", is_flag=True, help="Print the hub's answer as JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
plain_http_option = click.option("--plain-http", is_flag=True, help="Let the password cross the network unencrypted.")
password_stdin_option = click.option("--password-stdin", is_flag=True, help="Read the password from standard input.")

_LONGEST_LINE = 4096  # more than any password, so the hub refuses one that was cut


class NeedsAnswer(GpuyardError):
    """A question cannot be asked, or was answered with no."""


class ListingGroup(click.Group):
    """A group that runs `list` where no command is named, so `gpuyard servers --json` works."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_bare = not (args or ctx.resilient_parsing)  # Tab, there, asks for the commands
        if is_bare or (args and args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if incomplete.startswith("-"):
            return self.commands["list"].shell_complete(ctx, incomplete)
        return super().shell_complete(ctx, incomplete)


def hub(plain_http: bool = False) -> Client:
    """A client that closes when the command ends."""
    return click.get_current_context().with_resource(Client(plain_http=plain_http))


def confirm(question: str, instead: str = "--yes") -> None:
    if not sys.stdin.isatty():
        raise NeedsAnswer(f"There is no terminal to ask on, so nothing was changed; add {instead} to go ahead.")
    if not click.confirm(printable(question), err=True):
        raise NeedsAnswer("Nothing was changed.")


def read_password(from_stdin: bool, twice: bool = False, prompt: str = "Password") -> str:
    if from_stdin:
        return sys.stdin.readline(_LONGEST_LINE).removeprefix("\ufeff").rstrip("\r\n")
    if not sys.stdin.isatty():
        raise NeedsAnswer("There is no terminal to ask for the password on; pipe it in with --password-stdin.")
    password: str = click.prompt(prompt, hide_input=True, confirmation_prompt=twice, err=True)
    return password
