"""Saving, building and carrying people's own images."""
