"""What the agent knows of the GPUs between two readings."""
