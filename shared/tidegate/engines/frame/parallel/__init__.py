"""Spreads the Python that a large run calls for its rows over the machine's cores.

Python computes on one core in each process. So `task.Task` hands chunks of rows to step processes, which
`pool.Pool` keeps. `share.py` says how many a run may have, and `child.py` is what runs inside one.
"""
