"""A zip archive that holds one file, in any other format."""

from tidegate.connections.files.formats.base import Format

ZIP = Format(f"{__name__}.archive:read", f"{__name__}.archive:prepare")
