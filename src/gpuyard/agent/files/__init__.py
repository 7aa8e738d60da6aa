"""The files of containers and homes. The agent never touches them: a worker does, from inside and as their owner."""
