"""What no container may reach, under Docker or in a pod, unless an admin lists it."""

# Not the internet: other owners, most BMCs, and the rest of the site.
CLOSED = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "224.0.0.0/3")
# These two stay closed even then.
LINK_LOCAL = "169.254.0.0/16"  # a cloud's metadata service, and a BMC's link to its own host
IPMI_PORT = 623
