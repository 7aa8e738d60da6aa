"""Watches what running workloads use: for their charts, their shares of GPU memory, and idle reclaim."""
