"""A task, a sweep or a schedule, read from YAML. It needs no hub and no client, and opens no file."""
