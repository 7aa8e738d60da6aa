"""The real host. A simulated server replaces all of it."""
