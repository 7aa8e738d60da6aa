"""The active hub and its standbys."""
