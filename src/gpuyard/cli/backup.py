"""`gpuyard backup` and `gpuyard restore`, on the hub's machine."""

from pathlib import Path

import click
from platformdirs import user_data_path

from gpuyard.cli.output import image_size
from gpuyard.cli.text import printable
from gpuyard.hub.backups import restoring
from gpuyard.hub.backups.making import make_backup
from gpuyard.hub.store.folder import database_url

_file = click.argument("file", type=click.Path(path_type=Path, readable=False))
_data = click.option(
    "--data",
    type=click.Path(path_type=Path, readable=False),
    default=lambda: user_data_path("gpuyard") / "hub",
    metavar="DIR",
    help="[default: ~/.local/share/gpuyard/hub]",
)
_database = click.option("--database", metavar="URL", help="Where the hub was given one.")


@click.command()
@_file
@_data
@_database
def backup(file: Path, data: Path, database: str | None) -> None:
    """On the hub's machine: back the hub up to FILE. It may be running.

    The file holds the hub's keys, so keep it as private as the hub. Homes and containers are not in it.

    \b
    Examples:
      sudo gpuyard backup --data /var/lib/gpuyard /mnt/safe/gpuyard.zip
    """
    make_backup(data, database_url(data, database), file)
    click.echo(printable(f"Backed up to {file} ({image_size(file.stat().st_size)})."))


@click.command()
@_file
@_data
@_database
@click.option("--revoke-tokens", is_flag=True, help="Sign everyone out, and end all personal tokens.")
def restore(file: Path, data: Path, database: str | None, revoke_tokens: bool) -> None:
    """On the hub's machine: put the backup FILE into a stopped hub's folder, or an empty one.

    What it replaces is kept. The hub then learns from its servers what they did after the backup.

    \b
    Examples:
      sudo gpuyard restore --data /var/lib/gpuyard /mnt/safe/gpuyard.zip
    """
    done = restoring.restore(data, database, file, revoke_tokens=revoke_tokens)
    lines = [f"Restored the backup of {done.label.made_at.astimezone():%Y-%m-%d %H:%M:%S} into {data}."]
    if done.replaced_in:
        folders = " and ".join(map(str, [done.replaced_in, *done.mounted_replaced_in]))
        lines.append(f"What it replaced is in {folders}; delete that once all is well.")
    lines.append("Passwords, roles and settings are as they were then, and so is the schedule of backups.")
    if not done.has_hindsight:
        lines.append("Accounts that were disabled since, and SSH keys that were deleted since, work again.")
    if not (done.has_hindsight or revoke_tokens):
        lines.append("So do tokens that were revoked since, unless you restore again with --revoke-tokens.")
    lines.append("Now start the hub. Work that was waiting stays held until every server has told what it ran.")
    for line in lines:
        click.echo(printable(line))
