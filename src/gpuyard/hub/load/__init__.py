"""What containers use: their charts, news of their limits, and idle reclaim."""
