"""What the agent does on a tunnel."""
