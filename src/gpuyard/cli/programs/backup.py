"""`gpuyard backup`, `restore` and `move-database`, on the hub's machine."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import click
from platformdirs import user_data_path

from gpuyard.cli import dashes
from gpuyard.cli.flags import examples
from gpuyard.cli.output import counted, image_size, note
from gpuyard.cli.programs.database_flag import database_flag
from gpuyard.cli.terminal import stages
from gpuyard.cli.text import printable
from gpuyard.hub.backups import restoring
from gpuyard.hub.backups.making import make_backup
from gpuyard.hub.backups.moving import move_to_postgres
from gpuyard.hub.store.folder import database_url
from gpuyard.shared.listing import first_names

_MOST_NAMED = 20
_file = click.argument("file", type=click.Path(path_type=Path, readable=False))
_data = click.option(
    "--data",
    type=click.Path(path_type=Path, readable=False),
    default=lambda: user_data_path("gpuyard") / "hub",
    metavar="DIR",
    help="[default: ~/.local/share/gpuyard/hub]",
)


@examples(
    "sudo gpuyard backup --data /var/lib/gpuyard /mnt/safe/gpuyard-$(date +%F).zip",
    "sudo gpuyard backup --data /var/lib/gpuyard - | ssh vault 'cat > gpuyard.zip'",
)
@click.command()
@_file
@_data
@database_flag
@click.option("--overwrite", is_flag=True, help="Replace the backup that FILE holds.")
def backup(file: Path, data: Path, database: str | None, overwrite: bool) -> None:
    """On the hub's machine: back the hub up to FILE; - is standard output. It may be running.

    The file holds the hub's keys, so keep it as private as the hub. Homes and containers are not in it.
    """
    with dashes.to_write(file) as target, stages("Copying the database") as draw:
        make_backup(data, database_url(data, database), target, overwrite=overwrite, on_progress=draw)
        size = image_size(target.stat().st_size)
    if file == dashes.DASH:
        note(f"Backed up ({size}).")
    else:
        click.echo(printable(f"Backed up to {file} ({size})."))


@examples("sudo gpuyard restore --data /var/lib/gpuyard /mnt/safe/gpuyard-2026-01-05.zip")
@click.command()
@_file
@_data
@database_flag
@click.option("--revoke-tokens", is_flag=True, help="Sign everyone out, and end all personal tokens.")
def restore(file: Path, data: Path, database: str | None, revoke_tokens: bool) -> None:
    """On the hub's machine: put the backup FILE into a stopped hub's folder, or an empty one.

    FILE can be -, for standard input. What it replaces is kept. The hub then learns from its servers what they
    did after the backup.
    """
    with stages("Opening the backup") as draw, dashes.to_read(file) as source:
        done = restoring.restore(data, database, source, revoke_tokens=revoke_tokens, on_progress=draw)
    for line in _account_of(done, data, revoke_tokens):
        click.echo(printable(line))


@examples("sudo gpuyard move-database --data /var/lib/gpuyard --database postgresql://gpuyard@db.example.org/gpuyard")
@click.command("move-database")
@_data
@click.option(
    "--database", metavar="URL", envvar="GPUYARD_DATABASE", show_envvar=True, required=True, help="An empty database."
)
@click.option("--from", "source", metavar="URL", help="sqlite:////PATH, where the hub was given that as --database.")
def move_database(data: Path, database: str, source: str | None) -> None:
    """On the hub's machine: move a stopped hub from SQLite to PostgreSQL, and verify every table.

    The SQLite files stay as they are. A move that is cut short changes nothing, and can be run again.
    """
    with stages("Checking the databases") as draw:
        done = move_to_postgres(data, source, database, draw)
    lines = (
        f"Moved {done.rows:,} rows in {done.tables} tables to {done.to}. Each table's count and checksum match.",
        f"Now start the hub: its folder names the new database{', so drop its --database' * bool(source)}.",
        f"It no longer uses {', '.join(map(str, done.left))}; delete those once all is well.",
    )
    for line in lines:
        click.echo(printable(line))


def _account_of(done: restoring.Restored, data: Path, revoke_tokens: bool) -> Iterator[str]:
    yield f"Restored the backup of {done.label.made_at.astimezone():%Y-%m-%d %H:%M:%S} into {data}."
    losses, folders = done.losses, " and ".join(map(str, [done.replaced_in, *done.mounted_replaced_in]))
    if losses.servers_of_another_hub:
        servers = counted(losses.servers_of_another_hub, "server")
        yield f"Warning: {data} held ANOTHER HUB, with other keys and {servers}, which cannot connect to this one."
        yield f"That hub's data is now in {folders}. If this was a mistake, back it up from there, and restore that:"
        yield f"  gpuyard backup --data {shlex.quote(str(done.replaced_in))} FILE"
    elif done.replaced_in:
        yield f"What it replaced is in {folders}. Delete that only once nobody needs what it alone has:"
        yield "the tasks that were both submitted and ended after the backup, and the logs and outputs fetched since."
    yield "Passwords, roles and settings are as they were then."
    if losses.schedule:
        yield "Backups are no longer scheduled; set backups.every_hours again once the hub runs."
    if losses.usernames:
        yield f"Accounts that the backup lacks are dropped: {first_names(losses.usernames, _MOST_NAMED)}."
        yield "One whose work or home is on a server comes back, as a member with no password."
    if not done.has_hindsight:
        yield "Accounts that were disabled since, and SSH keys that were deleted since, work again."
    if not (done.has_hindsight or revoke_tokens):
        yield "So do tokens that were revoked since, unless you restore again with --revoke-tokens."
    yield (
        "Now start the hub. Until every server has told what it ran, the hub holds the work that waited in the backup, "
        "and new work that needs a first home; `gpuyard backups held` names those servers."
    )
