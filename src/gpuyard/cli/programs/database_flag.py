"""`--database`, of the commands that run on the hub's machine."""

import click

database_flag = click.option(
    "--database",
    metavar="URL",
    envvar="GPUYARD_DATABASE",
    show_envvar=True,
    help="postgresql://… or sqlite:////PATH.  [default: the PostgreSQL that the data folder names, else SQLite in it]",
)
