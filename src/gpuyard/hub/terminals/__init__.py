"""Terminals and commands in containers."""
