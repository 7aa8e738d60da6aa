"""Default ports."""

GATEWAY_PORTS = (18470, 19469)  # the first and the last
