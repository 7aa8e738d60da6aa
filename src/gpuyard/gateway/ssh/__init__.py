"""An SSH server for containers that have none. Sessions and forwarded ports become errands."""
