"""Tasks that are submitted by the clock."""
