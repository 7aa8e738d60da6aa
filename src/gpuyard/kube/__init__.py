"""The Kubernetes pool."""
