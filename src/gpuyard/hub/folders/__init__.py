"""Shared folders and data sets."""
