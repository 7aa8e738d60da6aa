"""The messages between hub and agent, as JSON on one WebSocket that the agent dials.

A newer hub works with older agents, so the protocol only grows: a new field has a default, and a reader ignores the
fields that it does not know. `link.VERSION` rises when an agent learns something that the hub must know it can do.
A spec has a further rule: see `workloads.ContainerSpec`.
"""
