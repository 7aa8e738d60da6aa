"""The calendar: named GPUs, kept for a person or a project at set times."""
