"""Does for pods, through their cluster's API server, the errands that an agent does for its containers."""
