"""Private registries, and the sign-ins that are stored for them."""
