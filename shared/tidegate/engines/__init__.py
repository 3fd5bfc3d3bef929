"""The engines, which compute plans.

`base.py` has the interface, and `registry.py` finds a run configuration's engine. A site's own engine is
`row/` for small calls and `frame/` for the rest. A warehouse's is `sql/`. The other modules hold what they
share, such as the accounting of rows.
"""
