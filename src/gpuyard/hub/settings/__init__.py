"""The admin's settings, in sections that each feature defines for itself."""
