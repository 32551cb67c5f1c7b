"""What happens to a stream, with no I/O, clock or global random state.

Bytes and the time go in; log entries, writes and an ending come out. Rules decide when, faults
decide what, and the server carries it out.
"""
