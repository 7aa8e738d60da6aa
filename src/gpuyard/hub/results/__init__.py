"""The logs and outputs of tasks' runs, kept in the hub's data folder."""
