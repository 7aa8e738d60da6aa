"""How to add an extra to a hub that is installed."""

import shlex
import sys


def install_line(library: str) -> str:
    """Never `pip install gpuyard[…]`: another environment's pip would fetch whatever an index has under that name."""
    return shlex.join([sys.executable, "-m", "pip", "install", library])
