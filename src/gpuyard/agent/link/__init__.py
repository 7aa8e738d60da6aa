"""Joining a hub, and the one connection to it."""
