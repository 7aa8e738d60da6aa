"""`gpuyard tokens`."""

import click

from gpuyard.cli.account.credentials import otp_option, token_for
from gpuyard.cli.durations import duration_s
from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, hub, json_option, password_stdin_option, plain_http_option
from gpuyard.cli.output import moment, note, print_json, print_table, say


@examples(
    "gpuyard tokens create nightly-script --expires-in 90d",
    "gpuyard tokens create -u prometheus --expires-in 1y > token.txt",
)
@click.group(cls=ListingGroup)
def tokens() -> None:
    """List, make and revoke tokens, for scripts and scrapers.

    A token has its user's rights, so give a scraper a user with the role viewer.
    """


@examples("gpuyard tokens list --json")
@tokens.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List your own tokens. This is the default."""
    found = hub().tokens.list()
    if as_json:
        print_json(found)
    else:
        rows = [
            [token.id, token.name or "(a sign-in)", moment(token.created_at), moment(token.expires_at)]
            for token in found
        ]
        print_table(["ID", "NAME", "CREATED", "EXPIRES"], rows, empty="You have no tokens.")


@examples(
    "gpuyard tokens create nightly-script --expires-in 90d",
    "gpuyard tokens create -u prometheus --expires-in 1y > token.txt",
)
@tokens.command()
@click.argument("name", default="script")
@click.option("--username", "-u", help="For another user, given their password.")
@click.option(
    "--expires-in", "life_s", default="30d", show_default=True, callback=duration_s, metavar="TIME", help="At most 5y."
)
@password_stdin_option
@otp_option
@plain_http_option
@json_option
def create(
    name: str, username: str | None, life_s: int, password_stdin: bool, otp: str | None, plain_http: bool, as_json: bool
) -> None:
    """Print a new personal token. Your own sign-in stays as it is."""
    client, by_password = hub(plain_http), username or password_stdin
    username = (username or client.me().user.username).strip()
    if by_password:
        token = token_for(client, username, password_stdin, otp, name, life_s)
    else:
        token = client.tokens.create_personal(name, expires_in_s=life_s)
    if as_json:
        print_json(token)
    else:
        note(f"This token of {username} has the id {token.id}, and is good until {moment(token.expires_at)}.")
        say(token.token)


@examples("gpuyard tokens revoke nightly-script")
@tokens.command()
@click.argument("token")
def revoke(token: str) -> None:
    """Revoke a token, by its name or its id."""
    hub().tokens.revoke(token)
    say("The token is revoked.")
