"""The folders that people send along with tasks. Each is stored once for its owner, under its SHA-256."""
