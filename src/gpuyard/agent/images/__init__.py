"""Pulling images ahead of time, and clearing them."""
