"""Kubernetes pools. A node is a server whose GPUs are counted slots, so the queue and the ledger know no difference."""
