"""Any HTTP or WebSocket port of a container, on an origin of its owner's own."""
