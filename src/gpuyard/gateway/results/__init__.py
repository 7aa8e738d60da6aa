"""Moves tasks' code, logs and outputs, to and from files in the hub's data folder."""
