"""`--home` on a command that needs no gateway: it lends that site's plug-ins."""

from dataclasses import replace
from pathlib import Path

from tidegate.plugins.snapshot import Snapshot, take_snapshot
from tidegate.settings_tables.files import read_settings


def borrowed(home: Path | None) -> Snapshot:
    """With no home there are still the installed entry points."""
    if home is None:
        return Snapshot(None, {}, lent=True)
    return replace(take_snapshot(home), tables=read_settings(home).sections(), lent=True)
