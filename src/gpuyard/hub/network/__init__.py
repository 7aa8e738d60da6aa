"""What containers may reach, beside the internet."""
