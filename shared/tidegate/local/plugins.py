"""Reads a site's plug-ins from its home, for use without that site."""

from dataclasses import replace
from pathlib import Path

from tidegate.plugins.snapshot import Snapshot, take_snapshot
from tidegate.settings_tables.files import read_settings


def local_plugins(home: Path | None) -> Snapshot:
    """Without a home, the snapshot offers only the plug-ins that are installed as packages."""
    if home is None:
        return Snapshot(None, {}, is_local=True)
    return replace(take_snapshot(home), tables=read_settings(home).sections(), is_local=True)
