"""The queue as the hub keeps it: what the scheduler is given, when it runs, and what people see of its plan."""
