"""The commands that look after servers and their images."""
