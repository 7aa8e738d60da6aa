"""Homes and shared folders on this server."""
