"""Backups, restores, and what a restored hub must learn from its servers."""
