"""A class: a project whose members each get a notebook in its bookings, with hand-outs and collections."""
