"""This server's part in tasks on several servers."""
