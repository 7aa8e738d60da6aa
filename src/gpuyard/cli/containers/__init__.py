"""The commands that start containers and get into them."""
