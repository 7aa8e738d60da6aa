"""The hub's side of its gateway: the process, and the tickets that let people through it."""
