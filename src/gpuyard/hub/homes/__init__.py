"""Where each home is, moving it, and disk use by owner."""
