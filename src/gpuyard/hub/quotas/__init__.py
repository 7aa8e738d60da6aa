"""How many GPUs each user and project may hold, and what each user has held lately."""
