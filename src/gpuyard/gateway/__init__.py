"""The hub's child process, which carries terminals, notebooks and files, so that they never delay a heartbeat.

It has no database and decides nothing: the hub checks each right, and hands it a permit.
"""
