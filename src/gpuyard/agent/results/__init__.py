"""What a task's run gets and leaves: its code, its log and its outputs."""
