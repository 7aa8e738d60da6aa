"""When an image was last used, and by whom."""

from gpuyard.cli.output import Cell, age, counted, styled
from gpuyard.client import FleetImage, ImageCopy, ListedOwnImage


def use_cells(image: FleetImage | ImageCopy | ListedOwnImage) -> list[Cell]:
    others = [counted(image.unnamed_count, "other container" if image.users else "container")]
    users = ", ".join([*image.users, *(others if image.unnamed_count else [])])
    return [styled("now", "green") if image.running else age(image.last_used_at), users or None]
