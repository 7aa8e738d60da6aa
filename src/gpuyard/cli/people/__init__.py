"""The commands for users, classes and projects, and for what they keep and use."""
