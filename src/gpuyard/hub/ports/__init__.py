"""The ports of containers: who may open them, and at which address."""
