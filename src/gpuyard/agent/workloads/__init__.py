"""Bringing each workload to its order, by the journal."""
