"""Tickets for the files of containers and homes. The files themselves pass through the gateway alone."""
