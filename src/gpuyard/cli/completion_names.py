"""What Tab offers for an argument or an option, by the word that stands for it in the help."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Thread
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem

from gpuyard.errors import GpuyardError

if TYPE_CHECKING:
    from gpuyard.client import Client

PATIENCE_S = 2
NEWEST_TASKS = 200

_PATHS = ("FILE", "SOURCE", "TARGET", "-- COMMAND")
NAMES: dict[str, Callable[["Client"], Iterable[str | None]]] = {
    "ACTION": lambda hub: hub.log.actions(),
    "BOOKING": lambda hub: (each.name for each in hub.bookings.list()),
    "CHANNEL": lambda hub: (each.name for each in hub.alert_channels.list()),
    "CLASS": lambda hub: (each.name for each in hub.classes.list()),
    "CONTAINER": lambda hub: (each.name for each in hub.containers.list()),
    "FOLDER": lambda hub: (each.name for each in hub.folders.list()),
    "IMAGE": lambda hub: (each.name for each in hub.images.list()),
    "JOIN_TOKEN": lambda hub: (each.id for each in hub.join_tokens.list()),
    "KEY": lambda hub: (each.name for each in hub.ssh.keys(everyone=False)),
    "MODEL": lambda hub: (model for each in hub.servers.briefs() for model in each.gpu_models),
    "OWN_IMAGE": lambda hub: (each.name for each in hub.own_images.list()),
    "POOL": lambda hub: (each.name for each in hub.pools.list()),
    "PROJECT": lambda hub: (each.name for each in hub.projects.list()),
    "PULL": lambda hub: (each.image for each in hub.pulls.list()),
    "REGISTRY": lambda hub: (each.address for each in hub.registries.list()),
    "SCHEDULE": lambda hub: (each.name for each in hub.schedules.list()),
    "SERVER": lambda hub: (each.name for each in hub.servers.briefs()),
    "SETTING": lambda hub: (each.key for each in hub.settings.list()),
    "SWEEP": lambda hub: (each.name for each in hub.sweeps.list()),
    "TASK": lambda hub: (each.name for each in hub.tasks.list(limit=NEWEST_TASKS)),
    "TEMPLATE": lambda hub: (each.name for each in hub.templates.list()),
    "TOKEN": lambda hub: (each.name for each in hub.tokens.list()),
    "USER": lambda hub: (each.username for each in hub.users.list()),
}
# These need the class that stands before them on the line.
OF_A_CLASS: dict[str, Callable[["Client", str], Iterable[str]]] = {
    "COLLECTION": lambda hub, name: (each.name for each in hub.classes.collections(name)),
    "HANDOUT": lambda hub, name: (each.name for each in hub.classes.handouts(name)),
    "STUDENT": lambda hub, name: (each.username for each in hub.classes.students(name)),
}
OF_A_CLASS["STUDENTS"] = OF_A_CLASS["STUDENT"]


class _Offering(click.types.StringParamType):
    def __init__(self, word: str) -> None:
        self._word = word

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[CompletionItem]:
        if self._word in _PATHS:
            return [CompletionItem(incomplete, type="file")]
        from gpuyard.client import Client

        names: set[str] = set()

        def ask() -> None:
            with suppress(GpuyardError), Client() as hub:
                of_a_class = OF_A_CLASS.get(self._word)
                found = of_a_class(hub, ctx.params.get("name") or "") if of_a_class else NAMES[self._word](hub)
                names.update([name for name in found if name])

        # On a thread, so that one limit holds for the look-up, the connection, each retry and each page.
        asking = Thread(target=ask, daemon=True)
        asking.start()
        asking.join(PATIENCE_S)
        return [CompletionItem(name) for name in sorted(names) if name.startswith(incomplete) and name.isprintable()]


def offer_names(command: click.Command) -> None:
    for param in command.params:
        word = (param.metavar or (str(param.name).upper() if isinstance(param, click.Argument) else "")).strip("[].")
        if param.type is click.STRING and word in (*NAMES, *OF_A_CLASS, *_PATHS):
            param.type = _Offering(word)
    for inner in command.commands.values() if isinstance(command, click.Group) else ():
        offer_names(inner)
