"""Default ports."""

GATEWAY_PORTS = (18470, 19469)  # the first and the last
MAX_HUB_ADDRESSES = 8  # of the active hub and its standbys
