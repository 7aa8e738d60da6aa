from fnmatch import fnmatch

from gpuyard.hub.backups import contents
from gpuyard.hub.store.copying import SIDE_FILES

HELD = (contents.DATABASE, *contents.SIDE_DATABASES, *contents.SMALL, *contents.USERS_FILES)
OF_BACKUPS = (contents.BACKUPS, contents.REPLACED, contents.NOTE, contents.UNFINISHED)
NOT_NEEDED = (*OF_BACKUPS, *contents.REMADE, *contents.OTHERS, *contents.DRAFTS)


def is_accounted_for(name):
    """Of an entry in the data folder: a backup holds it, or needs it not."""
    for end in SIDE_FILES:
        name = name.removesuffix(end)
    return any(fnmatch(name, pattern) for pattern in (*HELD, *NOT_NEEDED))
