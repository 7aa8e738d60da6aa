"""`gpuyard homes`."""

import click

from gpuyard.cli.flags import examples
from gpuyard.cli.options import ListingGroup, confirm, hub, json_option, yes_option
from gpuyard.cli.output import age, note, print_json, print_table, say, size, styled
from gpuyard.cli.terminal import transfer_bar, waiting
from gpuyard.client import Home, HubError
from gpuyard.errors import GpuyardError
from gpuyard.shared.listing import first_names

_user_option = click.option("--user", metavar="USER", help="Another user's home; for admins.")


@examples("gpuyard homes", "gpuyard homes move gpu-02")
@click.group(cls=ListingGroup)
def homes() -> None:
    """Show where homes are and how large, and move them."""


@examples("gpuyard homes list --json")
@homes.command("list")
@json_option
def list_homes(as_json: bool) -> None:
    """Show your disk use; an admin sees everyone's. This is the default."""
    found = hub().homes.list()
    (print_json if as_json else _print)(found)


@examples("gpuyard homes measure", "gpuyard homes measure --user student-01")
@homes.command()
@_user_option
@json_option
def measure(user: str | None, as_json: bool) -> None:
    """Measure your home and containers now."""
    with waiting("Measuring"):
        home = hub().homes.measure(user)
    if as_json:
        print_json(home)
    else:
        _print([home])


@examples("gpuyard homes move gpu-02")
@homes.command()
@click.argument("server")
@_user_option
@click.option("--detach", "-d", is_flag=True, help="Return once the move has begun.")
def move(server: str, user: str | None, detach: bool) -> None:
    """Move your home to another server, by a verified copy. Nothing can use it meanwhile."""
    api = hub().homes
    home = api.move(server, user)
    if names := ", ".join(home.stopped_containers):
        note(f"These stay on {home.server_name}, and start there without the home or once it is back: {names}.")
    if detach:
        say("The move has begun; `gpuyard homes` shows how it goes.")
        return
    try:
        with transfer_bar("Copying") as draw:
            home = api.wait_until_moved(home, lambda move: draw(move.done_bytes, move.total_bytes))
    except KeyboardInterrupt:
        note("The move goes on; `gpuyard homes cancel` ends it.")
        raise click.exceptions.Exit(130) from None
    say(f"The home is now on {_place(home)}.")


@examples("gpuyard homes cancel")
@homes.command()
@_user_option
def cancel(user: str | None) -> None:
    """Cancel a move. The home stays where it was."""
    say(f"The home stays on {hub().homes.cancel_move(user).server_name}.")


@examples("gpuyard homes accept gpu-02")
@homes.command()
@click.argument("server")
@click.option("--user", metavar="USER", help="Only this one, also in place of a home that they have.")
@yes_option
def accept(server: str, user: str | None, yes: bool) -> None:
    """Take the homes that a server reports, for the users who have none. No file is deleted."""
    api = hub()
    found = api.servers.get(server)
    lacking = (home for home in api.homes.list() if home.place == "none" and found.name in home.unrecorded_on)
    owners = [user] if user else [home.owner for home in lacking]
    if not owners:
        say(f"{found.name} reports no home of a user who has none.")
    elif not yes:
        confirm(f"Have the work of {first_names(owners, 10)} use the files on {found.name}?")
    left = []
    for owner in owners:
        try:
            say(f"The home of {api.homes.accept(found, owner).owner} is now on {found.name}.")
        except HubError as error:  # or one namesake's folder would keep out all that come after it
            if user or error.status != 409:
                raise
            note(f"{owner}: {error.detail}")
            left.append(owner)
    if left:
        raise GpuyardError(f"The homes of {first_names(left, 10)} were not accepted.")


@examples("gpuyard homes give-up student-01")
@homes.command("give-up")
@click.argument("username", metavar="USER")
@yes_option
def give_up(username: str, yes: bool) -> None:
    """Forget a home that cannot be reached, so that its owner gets a new one. No file is deleted."""
    api = hub().homes
    home = api.get(username)
    if not yes:
        confirm(f"Give up the home of {home.owner} on {_place(home)}? They then start with an empty one.")
    api.give_up(home.user_id)
    say(f"{home.owner} gets a new home with their next container.")


def _place(home: Home) -> str | None:
    if home.place == "server":
        return home.server_name or "a deleted server"
    return f"the shared disk {home.shared_root}" if home.shared_root else home.path


def _remark(home: Home) -> str | None:
    if home.move and home.move.state in ("waiting", "copying"):
        return f"Moving to {home.move.server_name}: {size(home.move.done_bytes)} of {size(home.move.total_bytes)}."
    return home.problem or ("Over the quota." if home.over_quota else None)


def _print(found: list[Home]) -> None:
    rows = [
        [
            home.owner,
            _place(home),
            size(home.home_bytes),
            size(home.container_bytes),
            styled(size(home.quota_bytes), "red" if home.over_quota else "") if home.quota_bytes else None,
            age(home.measured_at),
            _remark(home),
        ]
        for home in found
    ]
    print_table(
        ["OWNER", "WHERE", ">HOME", ">CONTAINERS", ">QUOTA", "MEASURED", "NOTE"], rows, empty="There are no homes."
    )
