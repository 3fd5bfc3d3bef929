"""Connections that speak SQL.

The modules here are shared by all of them: the connection, its sessions and their pool, and the course of a
write (`writer.py`) with its checks and its ledger. `database/` adds what the row databases share, and
`warehouse/` what the warehouses share. Each product's own package supplies its types and its statements.
"""
