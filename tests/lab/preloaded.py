"""What each process in `forks` has ready. tests/packaging and the install line's test start the command cold."""

import gc
from importlib import import_module

from tests.lab.lag import hold_back


def _load():
    gc.disable()
    from sqlalchemy.orm import configure_mappers

    from gpuyard.cli.main import MODULES
    from gpuyard.hub.app import create_app

    commands = (f"gpuyard.cli.{name}" for name in MODULES.values())
    for name in ["tests.lab.forks", "alembic.command", "gpuyard.hub.serve", *commands]:
        import_module(name)
    hold_back()
    configure_mappers()
    create_app()
    gc.freeze()
    gc.enable()


_load()
