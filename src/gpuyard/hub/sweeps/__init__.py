"""Sweeps: one request, run once for each set of parameters."""
