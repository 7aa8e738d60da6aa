"""The commands for tasks, sweeps, schedules and the queue."""
