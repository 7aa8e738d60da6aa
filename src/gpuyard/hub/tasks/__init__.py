"""Tasks: work that is queued, runs to its end, and leaves a log.

A task has a run for each of its attempts and each of its servers. A run is a workload like any container, but it starts
only once, so the next attempt is free to go elsewhere.
"""
