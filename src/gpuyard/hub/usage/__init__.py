"""Who used how much, where, and at what cost."""
