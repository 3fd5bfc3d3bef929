"""Keeps the last state that the gateway sent on the instance's disk."""

import logging
from pathlib import Path

import msgspec

from tidegate.disk import write_private
from tidegate.protocol.messages import SiteState

log = logging.getLogger(__name__)

STATE_FILE = "state.json"


def saved_state(home: Path) -> SiteState:
    try:
        return msgspec.json.decode((home / STATE_FILE).read_bytes(), type=SiteState)
    except FileNotFoundError:
        pass
    except msgspec.DecodeError as error:
        log.error("%s is damaged (%s); waiting for the gateway to replace it", STATE_FILE, error)
    return SiteState()


def save_state(home: Path, state: SiteState) -> bool:
    """Returns whether the state was saved. A failure is logged."""
    try:
        write_private(home / STATE_FILE, msgspec.json.encode(state))
    except OSError as error:
        log.error("%s cannot be saved, so a restart would serve older state: %s", STATE_FILE, error)
        return False
    return True
