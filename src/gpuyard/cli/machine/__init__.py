"""The commands that look at this machine, with no hub."""
