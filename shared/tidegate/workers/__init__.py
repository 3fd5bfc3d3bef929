"""Spawned, killable processes."""
